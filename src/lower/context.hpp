// What a lowering function sees: one instruction, already checked against its row in ptx/forms.def, and a builder.
//
//   void lower_popc(Context& c) { c.set(0, c.resize(c.op(Op::Popc, {c.source(1)}), Type::B32)); }
//
// Operands are numbered as written, from 0. Read all sources before setting a destination, which may be one of them.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/builder.hpp"
#include "lower/program.hpp"
#include "ptx/instruction.hpp"
#include "ptx/spelling.hpp"

namespace softwarp::lower {

using ir::Op;
using ir::Type;
using ir::Value;

class FunctionState;

constexpr Type type_of_bits(unsigned bits) { return bits <= 16 ? Type::B16 : bits == 32 ? Type::B32 : Type::B64; }

// The IR type that holds a PTX type. 8-bit types are B16, and a b128 is two B64.
constexpr Type ir_type(ptx::Type type) { return type == ptx::Type::Pred ? Type::B1 : type_of_bits(ptx::bits(type)); }

// A vector's elements, or any other operand by itself.
inline std::span<const ptx::Operand> parts_of(const ptx::Operand& operand) {
  return operand.kind == ptx::Operand::Kind::Vector ? operand.elements : std::span(&operand, 1);
}

// The value is 32 bits wide in shared and local memory, else 64.
struct Address {
  ir::Space space;
  Value value;
};

class Context : public ir::Builder {
 public:
  explicit Context(FunctionState& state);

  const Options& options() const;
  // The module's: 80 for sm_80.
  unsigned target() const;

  // Suffixes, which are named without their dots.
  std::string_view opcode() const { return spelling().opcode; }
  const ptx::Spelling& spelling() const { return *instruction_->spelling; }
  bool has(std::string_view suffix) const { return spelling().has(suffix); }
  // What goes with the first of these suffixes that the instruction has: choose<Op>({{"and", Op::And}, ...}, Op::Xor).
  template <typename T>
  T choose(std::initializer_list<std::pair<std::string_view, T>> choices, T otherwise) const {
    for (const auto& [suffix, choice] : choices) {
      if (has(suffix)) return choice;
    }
    return otherwise;
  }
  // The row's T, T1...
  ptx::Type ptx_type(size_t index = 0) const { return spelling().types[index]; }
  // From .rn, .rni and their kin; Nearest without one.
  std::optional<ir::Rounding> explicit_rounding() const;
  ir::Rounding rounding() const { return explicit_rounding().value_or(ir::Rounding::Nearest); }
  // Generic without a suffix for it.
  ir::Space space() const;
  ir::Order order(ir::Order otherwise = ir::Order::Weak) const;
  ir::Scope scope(ir::Scope otherwise = ir::Scope::Device) const;

  // The syntax, for what the functions below leave open: selectors, negation, which kind an operand is.
  size_t operand_count() const { return instruction_->operands.size(); }
  const ptx::Operand& operand(size_t index) const { return instruction_->operands[index]; }
  bool is_immediate(size_t index) const { return operand(index).kind == ptx::Operand::Kind::Immediate; }
  // The type that the row gives an operand, or its elements.
  ptx::Type operand_type(size_t index) const;
  // How many elements a vector, a d of d|p, or a texture's coordinates have: 1 for a scalar.
  size_t length(size_t index) const;

  // A scalar source, as ir_type(operand_type(index)). Immediates are converted to the operand's type, wider registers
  // are cut to it (so 8-bit values come extended to B16 by their signedness) and ! is applied. A selector or - is not.
  Value source(size_t index);
  // Likewise, a vector's elements or a texture's coordinates. A b128 gives two, low half first.
  std::vector<Value> sources(size_t index);
  // The bits of an operand that is an immediate.
  uint64_t immediate(size_t index) const;

  // Sets a destination, or the d of d|p, in the lanes whose guard holds. The value is cut to the operand's type, and
  // then extended by that type's signedness if the register is wider. Sinks are skipped.
  void set(size_t index, Value value);
  void set(size_t index, std::span<const Value> elements);
  // The p of d|p. Setting one that is not there does nothing.
  bool has_second(size_t index) const;
  void set_second(size_t index, Value value);

  // The condition code's carry flag, a B1. Setting it obeys the guard.
  Value carry();
  void set_carry(Value value);

  // An operand [a], in the instruction's space() or in a given one. Const and Param ones come as host addresses.
  Address address(size_t index) { return address(index, space()); }
  Address address(size_t index, ir::Space space);
  // For instructions that reach only shared memory: the 32-bit address, converted if it was generic.
  Value shared_address(size_t index);
  // The 64-bit handle of the texture or surface in [tex, ...], and that of the sampler after it.
  Value texture(size_t index);
  std::optional<Value> sampler(size_t index);

  // The predicate operand for loads, stores, routines and traps: true if the instruction has no guard.
  Value guard();
  // For operations that take no predicate, such as Sync, Barrier and Mma: puts the rest of the instruction under a
  // branch on its guard, after which guard() is true. Values are local to a block, so call it before making any.
  void branch_on_guard();

  // Runs a routine in the lanes whose guard holds.
  std::vector<Value> routine(ir::RoutineId id, std::span<const Type> results, std::vector<Value> args,
                             uint32_t variant = 0);
  Value routine(ir::RoutineId id, Type result, std::vector<Value> args, uint32_t variant = 0);

  // These throw, adding the place and the instruction's spelling. The second points at an operand.
  [[noreturn]] void invalid(std::string_view why) const;
  [[noreturn]] void invalid(size_t index, std::string_view why) const;
  [[noreturn]] void unsupported(std::string_view what) const;

  // For the instructions that deal in variables, labels and calls.
  FunctionState& state() const { return state_; }
  Value read_operand(const ptx::Operand& operand, ptx::Type type);
  void write_operand(const ptx::Operand& operand, ptx::Type type, Value value);
  // These take a vector's elements and a b128's halves in a row.
  std::vector<Value> read_all(const ptx::Operand& operand, ptx::Type type);
  void write_all(const ptx::Operand& operand, ptx::Type type, std::span<const Value> values);
  const ptx::Instruction& instruction() const { return *instruction_; }
  // Reads or, under the guard, writes a variable. Its value is remembered until the block ends.
  Value get(ir::Variable variable);
  void assign(ir::Variable variable, Value value);

  // For variable precision: what the values met so far are once cut to its format.
  std::unordered_map<Value, Value> cut_values;
  // The f16 and bf16 products met so far that a sum may fuse with.
  struct Product {
    ptx::Type type;
    bool ftz;
    Value factors[2];
  };
  std::unordered_map<Value, Product> fusable_products;

  // Lowers one instruction at the end of the current block.
  void lower(const ptx::Instruction& instruction);

 private:
  struct Known {
    ir::BlockId block = ir::BlockId(UINT32_MAX);
    Value value{};
  };
  Known& known(ir::Variable variable);
  const ptx::Operand& elements_of(size_t index) const;
  Value handle(const ptx::Operand& operand);
  Value cut(Value value, ptx::Type type);
  ir::Variable carry_variable();

  FunctionState& state_;
  const ptx::Instruction* instruction_ = nullptr;
  std::vector<Known> known_;
  Known guard_;
  bool is_guarded_ = false;
  std::optional<ir::BlockId> after_guard_;
  std::optional<ir::Variable> carry_;
};

// Each row of the table names one of these, which a file of this folder defines.
#define FORM(pattern, operands, needs, function) void function(Context& c);
#define UNSUPPORTED(pattern, needs)
#define SET(name, words)
#include "ptx/forms.def"
#undef FORM
#undef UNSUPPORTED
#undef SET

}  // namespace softwarp::lower
