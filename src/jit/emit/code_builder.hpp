// LLVM's builder, with what vector code needs whatever the kernel.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "exec/lanes.hpp"

namespace softwarp::jit {

using Values = llvm::SmallVector<llvm::Value*, 4>;

class CodeBuilder : public llvm::IRBuilder<> {
 public:
  CodeBuilder(llvm::Module& module, unsigned lanes) : IRBuilder(module.getContext()), module(module), lanes(lanes) {}

  llvm::Module& module;
  const unsigned lanes;
  llvm::Function* kernel = nullptr;

  // Goes on in its entry block.
  void start_kernel(llvm::Function* function);

  // Types and constants.
  llvm::Type* integer(ir::Type type) { return getIntNTy(ir::width(type)); }
  llvm::FixedVectorType* vector(llvm::Type* element) const { return llvm::FixedVectorType::get(element, lanes); }
  llvm::Value* splat(llvm::Value* scalar) { return CreateVectorSplat(lanes, scalar); }
  llvm::Constant* constants(llvm::Type* element, llvm::function_ref<uint64_t(unsigned)> of_lane);
  llvm::Value* as_integer(llvm::Value* value);
  llvm::Value* as_real(llvm::Value* value);
  static bool is_true(const llvm::Value* value);

  // Memory of our own.
  llvm::Value* at(llvm::Value* pointer, int64_t offset) { return CreateConstGEP1_64(getInt8Ty(), pointer, offset); }
  llvm::Value* read(llvm::Type* type, llvm::Value* pointer, int64_t offset = 0);
  llvm::AllocaInst* new_cell(llvm::Type* type);
  // Room for exec::Lanes number `index`, for passing values to a function or from one lane to another.
  llvm::Value* scratch(unsigned index) { return at(scratch_, int64_t(index * sizeof(exec::Lanes))); }
  llvm::Value* stash(unsigned number);
  llvm::Value* constant_array(llvm::ArrayRef<uint64_t> entries);
  llvm::Value* zeros() const { return zeros_; }

  // Control.
  llvm::BasicBlock* new_block() { return llvm::BasicBlock::Create(getContext(), "", kernel); }
  enum class Odds : uint8_t { Even, Likely, Sure };
  Values either(llvm::Value* condition, Odds odds, llvm::function_ref<Values()> yes, llvm::function_ref<Values()> no);
  void branch(llvm::Value* condition, Odds odds, llvm::function_ref<void()> yes, llvm::function_ref<void()> no);
  // A loop over the numbers, 64 bits wide, of the lanes in a mask.
  void for_each_lane(llvm::Value* bits, llvm::function_ref<void(llvm::Value*)> visit);

 private:
  llvm::Value* scratch_ = nullptr;
  llvm::DenseMap<unsigned, llvm::AllocaInst*> stashes_;
  llvm::DenseMap<llvm::Constant*, llvm::GlobalVariable*> arrays_;
  llvm::Value* zeros_ = nullptr;
};

}  // namespace softwarp::jit
