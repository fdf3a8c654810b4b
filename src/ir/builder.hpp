#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "ir/ir.hpp"

namespace softwarp::ir {

// Appends instructions to a block. It folds nothing, since the passes do. Until build_ssa, a value may be used only in
// the block that makes it: variables carry values further.
class Builder {
 public:
  explicit Builder(Function& function, BlockId block = BlockId(0)) : function_(function), block_(block) {}

  Function& function() const { return function_; }
  BlockId block() const { return block_; }
  void move_to(BlockId block) { block_ = block; }
  void set_site(uint32_t site) { site_ = site; }
  bool is_terminated() const;
  Type type(Value value) const { return function_.type(value); }

  Value constant(Type type, uint64_t bits) { return function_.constant(type, bits); }
  Value like(Value other, uint64_t bits) { return constant(type(other), bits); }
  Value boolean(bool value) { return constant(Type::B1, value); }
  Value u32(uint32_t bits) { return constant(Type::B32, bits); }
  Value u64(uint64_t bits) { return constant(Type::B64, bits); }
  Value f32(float value);
  Value f64(double value);

  // Any instruction.
  std::vector<Value> emit(Op op, std::span<const Type> results, std::vector<Value> args, Attribute attribute = {});
  // One with one result.
  Value emit(Op op, Type result, std::initializer_list<Value> args, Attribute attribute = {});
  // One whose result's type follows from its signature and operands.
  Value op(Op op, std::initializer_list<Value> args, Attribute attribute = {});
  // One with no result.
  void effect(Op op, std::vector<Value> args, Attribute attribute = {});

  // The second operand of these may be a number.
#define SOFTWARP_BINARY(method, name)                             \
  Value method(Value a, Value b) { return op(Op::name, {a, b}); } \
  Value method(Value a, uint64_t b) { return op(Op::name, {a, like(a, b)}); }
  SOFTWARP_BINARY(add, Add)
  SOFTWARP_BINARY(sub, Sub)
  SOFTWARP_BINARY(mul, Mul)
  SOFTWARP_BINARY(min_s, MinS)
  SOFTWARP_BINARY(min_u, MinU)
  SOFTWARP_BINARY(max_s, MaxS)
  SOFTWARP_BINARY(max_u, MaxU)
  SOFTWARP_BINARY(bit_and, And)
  SOFTWARP_BINARY(bit_or, Or)
  SOFTWARP_BINARY(bit_xor, Xor)
  SOFTWARP_BINARY(shl, Shl)
  SOFTWARP_BINARY(shr_s, ShrS)
  SOFTWARP_BINARY(shr_u, ShrU)
  SOFTWARP_BINARY(eq, Eq)
  SOFTWARP_BINARY(ne, Ne)
  SOFTWARP_BINARY(lt_s, LtS)
  SOFTWARP_BINARY(lt_u, LtU)
  SOFTWARP_BINARY(le_s, LeS)
  SOFTWARP_BINARY(le_u, LeU)
#undef SOFTWARP_BINARY

  Value bit_not(Value a) { return bit_xor(a, ~uint64_t{0}); }
  Value negate(Value a) { return sub(like(a, 0), a); }
  Value select(Value condition, Value yes, Value no) { return op(Op::Select, {condition, yes, no}); }
  // Extends, truncates or leaves as it is.
  Value resize(Value value, Type to, bool is_signed = false);
  Value special(Special which);

  Value read(Variable variable) { return emit(Op::Read, function_.variables[variable], {}, variable); }
  void write(Variable variable, Value value) { effect(Op::Write, {value}, variable); }

  Value load(Type result, Value predicate, Value address, Access access);
  void store(Value predicate, Value address, Value value, Access access);
  void trap_if(Value predicate, Failure failure) { effect(Op::Trap, {predicate}, failure); }

  void jump(BlockId to, std::vector<Value> args = {});
  void branch(Value condition, BlockId yes, BlockId no);
  // Goes to targets[index] by a tree of branches. An index past the end takes the last.
  void dispatch(Variable index, std::span<const BlockId> targets);

 private:
  void dispatch_from(Variable index, uint32_t first, std::span<const BlockId> targets);

  Function& function_;
  BlockId block_;
  uint32_t site_ = 0;
};

}  // namespace softwarp::ir
