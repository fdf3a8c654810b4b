#pragma once

#include "lower/accumulators.hpp"
#include "lower/context.hpp"
#include "lower/debug_symbols.hpp"
#include "lower/unit_builder.hpp"

namespace softwarp::lower {

// Lowers one function, and knows where its registers, variables and labels are.
class FunctionState {
 public:
  FunctionState(UnitBuilder& unit, Definition definition, const ptx::Body& body);

  ir::Function lower();

  UnitBuilder& unit() const { return unit_; }
  uint32_t module_number() const { return definition_.module; }
  const ptx::Module& module() const { return unit_.program().modules[definition_.module]; }
  const ptx::Function& source() const { return unit_.program().function(definition_); }
  const ptx::Body& body() const { return body_; }
  ir::Function& function() { return function_; }

  // A b128 has two variables in a row.
  ir::Variable register_variable(uint32_t index) const { return registers_[index]; }
  ir::BlockId block_of(uint32_t label) const { return blocks_.at(body_.labels[label].position); }

  // The declaration of an operand that is a variable, or null.
  const ptx::Variable* variable(const ptx::Operand& operand) const;
  // The address of such an operand within its space. A function's parameters are in local memory if they need one.
  Address locate(Context& c, const ptx::Operand& operand);
  // Of an operand that is a parameter of the kernel: where it lies among them, before any register's index.
  std::optional<uint64_t> kernel_parameter(const ptx::Operand& operand) const;
  // The words that hold a .param variable of a call or function, or none if it lives in memory.
  std::span<const ir::Variable> words(const ptx::Operand& operand) const;
  // Gives the local address of fresh space in the frame.
  Value allocate(Context& c, const ptx::Variable& variable);

  // What wgmma's accumulators do at one of the body's instructions, or null.
  const AccumulatorSteps* accumulator_steps(const ptx::Instruction& instruction) const;

  // Ends the current block as ret does.
  void leave(Context& c);

 private:
  struct Storage {
    std::vector<ir::Variable> words;
    std::optional<uint32_t> frame_offset;
    std::optional<ir::Variable> pointer;  // to an array without a size, which the caller holds
    bool is_in_memory = false;
  };

  Address locate_constant_part(Context& c, const ptx::Operand& operand);
  void place_parameters();
  void receive_arguments(Context& c);
  uint32_t reserve(const ptx::Variable& variable);
  DebugSymbols::Function debug_symbols() const;

  UnitBuilder& unit_;
  Definition definition_;
  const ptx::Body& body_;
  ir::Function function_;
  std::vector<Parameter> kernel_parameters_;
  std::vector<ir::Variable> registers_;
  std::vector<Storage> storage_;
  AccumulatorPlan accumulator_plan_;
  std::map<uint32_t, ir::BlockId> blocks_;  // by the position of their first instruction
};

}  // namespace softwarp::lower
