// What LLVM's portable IR cannot say, or says badly. A vector here is one part of a value, with 32-bit lanes.
#pragma once

#include "jit/emit/code_builder.hpp"
#include "jit/targets/target.hpp"

namespace softwarp::jit {

class InstructionSet {
 public:
  virtual ~InstructionSet() = default;

  // A bit for each lane of a predicate.
  virtual llvm::Value* to_bits(CodeBuilder& b, llvm::Value* predicate) const = 0;
  // For each lane, the word of the whole warp's `parts` that the low five bits of its source name.
  virtual llvm::Value* permute(CodeBuilder& b, const Values& parts, llvm::Value* sources) const = 0;
  // Adds the dot products of x's and y's bytes to the sum, taking y's to be of the kind that Machine::dots implies.
  virtual llvm::Value* dot_bytes(CodeBuilder& b, llvm::Value* sum, llvm::Value* x, bool x_is_signed,
                                 llvm::Value* y) const = 0;
  // Of two vectors of signed 16-bit numbers.
  virtual llvm::Value* add_pairs_of_products(CodeBuilder& b, llvm::Value* x, llvm::Value* y) const = 0;
  // The dot products of x's bytes, which are all below 128, and y's signed ones; or null if there is no quick way.
  virtual llvm::Value* dot_small_bytes(CodeBuilder&, llvm::Value* /*x*/, llvm::Value* /*y*/) const { return nullptr; }
  // Only with Machine::embeds_rounding.
  virtual llvm::Value* with_rounding(CodeBuilder&, ir::Op op, Rounding, Values) const {
    fail(Failure::Internal, "this processor's {} names no rounding", ir::info(op).text);
  }
  // The last pass before LLVM's code generator.
  virtual void finish(llvm::Function&) const {}
};

}  // namespace softwarp::jit
