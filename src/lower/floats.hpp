// Floating-point steps that several instruction families share.
#pragma once

#include "lower/context.hpp"
#include "support/small_float.hpp"

namespace softwarp::lower {

// For steps whose results cannot depend on whether binary32 subnormals are flushed.
constexpr ir::FloatMode kEitherWay{.ftz = true, .ftz_is_optional = true};

constexpr uint8_t kOrdered = ir::kLess | ir::kEqual | ir::kGreater;

// Whether the instruction flushes binary32 subnormals, as all do on the first targets.
inline bool flushes(const Context& c) { return c.has("ftz") || c.target() < 20; }

// Emits float operations in one mode. Numbers take the width of the operand before them.
class Floats {
 public:
  explicit Floats(ir::Builder& builder, ir::FloatMode mode = {}) : b_(builder), mode_(mode) {}

  ir::Builder& builder() const { return b_; }
  ir::FloatMode mode() const { return mode_; }
  Floats rounding(Rounding rounding) const;
  // For steps that do not care about subnormals, within an instruction that may.
  Floats either_way() const { return Floats(b_, mode_.ftz ? kEitherWay : ir::FloatMode{}); }

  Value op(Op op, std::initializer_list<Value> args) const;
  Value like(Value other, double number) const;
  Value add(Value a, Value b) const { return op(Op::FAdd, {a, b}); }
  Value sub(Value a, Value b) const { return op(Op::FSub, {a, b}); }
  Value mul(Value a, Value b) const { return op(Op::FMul, {a, b}); }
  Value div(Value a, Value b) const { return op(Op::FDiv, {a, b}); }
  Value fma(Value a, Value b, Value c) const { return op(Op::FFma, {a, b, c}); }
  Value add(Value a, double b) const { return add(a, like(a, b)); }
  Value mul(Value a, double b) const { return mul(a, like(a, b)); }
  Value abs(Value a) const { return b_.op(Op::FAbs, {a}); }
  Value negate(Value a) const { return b_.op(Op::FNeg, {a}); }
  // To a whole number.
  Value round(Value a) const { return op(Op::FRound, {a}); }
  Value from_integer(Value integer, Type to, bool is_signed) const;
  // Applies the mode's ftz to a value that no arithmetic has touched.
  Value flush(Value a) const;

  Value holds(Value a, uint8_t relations, Value b) const;
  Value holds(Value a, uint8_t relations, double b) const { return holds(a, relations, like(a, b)); }
  Value is_nan(Value a) const { return holds(a, ir::kUnordered, a); }
  // Keeps NaN.
  Value clamp(Value a, double low, double high) const;
  // .sat: clamps to [0, 1], and NaN to 0.
  Value saturate(Value a) const;

 private:
  ir::Builder& b_;
  ir::FloatMode mode_;
};

// min or max, with the instruction's .NaN and .xorsign.abs. The top bit of `signs` is the sign for .xorsign.
Value min_max(Context& c, const Floats& f, Value a, Value b, Value signs);

// The binary32 function that the opcode names: rsqrt, sin, cos, lg2, ex2 or tanh.
Value approximate(const Floats& f, std::string_view opcode, Value x);

// The format of a small type's elements.
SmallFloat format_of(ptx::Type type);

// The bits of one element of an f16 or bf16 source, after .ftz.
Value half_element(Context& c, Value whole, unsigned index);

// From the B16 bits of f16, bf16 or fp8 to binary32, exactly.
Value widen(ir::Builder& b, Value bits, SmallFloat format);

// From binary32 to f16, bf16 or fp8 as B16, or to tf32 as B32. fp8 always rounds to nearest and saturates.
Value narrow(ir::Builder& b, Value value, SmallFloat format, Rounding rounding = Rounding::Nearest);

// The same with the instruction's rounding, .satfinite and .relu.
Value to_small(Context& c, Value value, SmallFloat format);

// Rounding to odd keeps what a later rounding to at least two bits fewer needs, in any direction. These give a float
// of type `to` from an integer of 32 or 64 bits, and binary32 from binary64.
Value odd_from_integer(ir::Builder& b, Value integer, Type to, bool is_signed);
Value odd_from_double(ir::Builder& b, Value value);

}  // namespace softwarp::lower
