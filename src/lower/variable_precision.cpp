#include "lower/variable_precision.hpp"

#include <cmath>

#include "ir/routines.hpp"
#include "lower/floats.hpp"
#include "lower/integers.hpp"

namespace softwarp::lower {
namespace {

constexpr uint32_t kSign = kBinary32.sign();
constexpr uint32_t kInfinity = kBinary32.infinity();
constexpr int kLeast = -149;
constexpr int kLeastNormal = -126;
constexpr int kLimit = 128;

// Up to this many bits, a product is exact in binary32, and a sum comes to no harm by being rounded to it first.
constexpr unsigned kMostBitsInSingle = 11;

Value single_power(ir::Builder& b, Value exponent) { return b.shl(b.add(exponent, 127), 23); }

Value double_power(ir::Builder& b, Value exponent) { return b.shl(b.resize(b.add(exponent, 1023), Type::B64), 52); }

Value to_double(ir::Builder& b, Value value) { return Floats(b).op(Op::FExt, {value}); }

}  // namespace

VariablePrecision::VariablePrecision(Context& c)
    : c_(c),
      significand_(c.special(ir::Special::Significand)),
      least_(c.sub(c.special(ir::Special::ExponentMin), 1)),
      least_normal_(c.add(least_, c.sub(significand_, 1))),
      limit_(c.special(ir::Special::ExponentMax)) {}

Value VariablePrecision::largest(Type type) {
  const Floats f(c_);
  const Value value = f.sub(double_power(c_, limit_), double_power(c_, c_.sub(limit_, significand_)));
  return type == Type::B64 ? value : f.op(Op::FTrunc, {value});
}

Value VariablePrecision::remember(Value value, Value in_format) {
  if (!c_.function().is_constant(value)) c_.cut_values[value] = in_format;
  return c_.cut_values[in_format] = in_format;
}

Value VariablePrecision::cut(Value value) {
  if (const auto known = c_.cut_values.find(value); known != c_.cut_values.end()) return known->second;
  Context& c = c_;
  const Value size = c.bit_and(value, ~kSign);

  // The significand's leading bits, which start lower in a binary32 subnormal.
  const Value zeros = c.op(Op::Clz, {c.min_u(size, kBinary32.least_normal())});
  const Value start = c.select(c.lt_s(least_normal_, c.u32(kLeastNormal)), zeros, c.u32(8));
  const Value leading = c.shr_s(c.shr_s(c.u32(kSign), c.sub(significand_, 1)), start);

  // The bits that are worth at least the least subnormal. In some formats all the leading ones are.
  const Value too_small = c.max_s(c.sub(c.add(least_, 150), c.max_u(c.shr_u(size, 23), 1)), 0);
  const Value worthy = c.select(c.lt_u(too_small, 24), c.shl(c.u32(UINT32_MAX), too_small), c.u32(kSign));
  const Value all_worthy = c.bit_or(c.eq(least_, c.u32(kLeast)), c.eq(least_normal_, c.u32(kLeastNormal)));

  const Value kept = c.bit_and(value, c.select(all_worthy, leading, c.bit_and(leading, worthy)));
  const Value limited = merge(c, c.min_u(c.bit_and(kept, ~kSign), largest(Type::B32)), value, c.u32(kSign));
  const Value finite = c.select(c.eq(limit_, kLimit), kept, limited);
  return remember(value, c.select(c.lt_u(size, kInfinity), finite, value));
}

// Scales the format's last place to 1, and rounds to a whole number.
Value VariablePrecision::round(Value value) {
  Context& c = c_;
  const Floats f(c);
  const Value power = c.min_u(c.bit_and(value, c.f64(INFINITY)), c.f64(0x1p128));
  const Value last_place =
      f.mul(c.max_u(power, double_power(c, least_normal_)), double_power(c, c.sub(c.u32(1), significand_)));
  const Value inverse = c.sub(c.f64(0x1p1023), last_place);
  const Value rounded = f.mul(f.rounding(c.rounding()).round(f.mul(value, inverse)), last_place);

  const Value outward = c.choose<Value>(
      {{"rz", c.boolean(false)}, {"rm", f.holds(value, ir::kLess, 0.0)}, {"rp", f.holds(value, ir::kGreater, 0.0)}},
      c.boolean(true));
  const Value is_infinite = c.bit_or(outward, f.holds(f.abs(value), ir::kEqual, INFINITY));
  const Value most = largest(Type::B64);
  const Value beyond = merge(c, c.select(is_infinite, c.f64(INFINITY), most), value, c.f64(-0.0));
  const Value result = f.op(Op::FTrunc, {c.select(f.holds(f.abs(rounded), ir::kGreater, most), beyond, rounded)});
  return remember(result, result);
}

// Rounds to nearest by adding, and then taking away, a number whose last place is the format's. That number would
// overflow for a large result, which is scaled down instead. Formats that reach far into binary32's subnormals have no
// room for that at their small end, so there each lane goes its own way.
Value VariablePrecision::apply_in_single(Op op, Value a, Value b) {
  Context& c = c_;
  const Floats f(c);
  const Value spare = c.sub(c.u32(24), significand_);
  const Value up = single_power(c, spare);
  const Value down = single_power(c, c.negate(spare));
  const Value is_shallow = c.bit_and(c.le_s(c.u32(kLeastNormal), least_normal_),
                                     c.le_s(c.add(c.shl(significand_, 1), c.u32(kLeast)), least_));

  const Value rough = f.op(op, {a, b});
  const Value scales_down = c.bit_or(is_shallow, c.ne(c.bit_and(rough, 1U << 30), 0));
  const Value power = c.bit_and(c.select(scales_down, rough, f.mul(rough, up)), kInfinity);
  const Value least = single_power(c, c.select(is_shallow, least_normal_, c.add(least_normal_, spare)));
  const Value exponent = op == Op::FMul ? c.min_u(c.max_u(power, least), c.f32(0x1p127F)) : c.max_u(power, least);
  const Value offset = c.bit_or(exponent, kBinary32.least_normal() / 2);
  const Value unscaled = op == Op::FMul ? f.fma(a, b, offset) : f.add(rough, offset);
  const Value shifted = c.select(scales_down, f.fma(rough, down, offset), unscaled);
  const Value difference = f.sub(shifted, offset);
  const Value rounded = c.select(scales_down, f.mul(difference, up), difference);

  // A sum of the format's numbers rounds to zero only if it is zero, and an infinite one has made the offset a NaN.
  Value result = c.select(f.holds(difference, ir::kEqual | ir::kUnordered, 0.0), rough, rounded);
  if (op == Op::FMul) {
    // Where only tiny products round to zero, a trace of the product gives a zero its sign, and changes nothing else.
    const Value traced = f.fma(f.sub(offset, shifted), c.bit_or(up, kSign), f.mul(rough, 0x1p-30));
    result = c.select(c.bit_and(is_shallow, c.le_s(least_, c.u32(kLeast + 30))), traced,
                      c.select(f.holds(difference, ir::kEqual, 0.0), f.mul(rough, 0.0), rounded));
  }
  const Value overflows = c.bit_and(c.ne(limit_, kLimit), f.holds(f.abs(rounded), ir::kGreater, largest(Type::B32)));
  return c.select(overflows, f.mul(rough, INFINITY), result);
}

// binary64 has over twice the bits of any format, so rounding to it first changes no result.
Value VariablePrecision::apply(Op op, Value a, Value b) {
  Context& c = c_;
  const Floats f = Floats(c).rounding(c.rounding());
  Value result = round(f.op(op, {to_double(c, a), to_double(c, b)}));
  if (c.rounding() == Rounding::Nearest && op != Op::FDiv) {
    result = c.select(c.le_u(significand_, kMostBitsInSingle), apply_in_single(op, a, b), result);
  }
  const Value has_full_range = c.bit_and(c.eq(least_, c.u32(kLeast)), c.eq(limit_, kLimit));
  result = c.select(c.bit_and(c.eq(significand_, 24), has_full_range), f.op(op, {a, b}), result);
  return remember(result, result);
}

Value VariablePrecision::square_root(Value a) {
  return round(Floats(c_).rounding(c_.rounding()).op(Op::FSqrt, {to_double(c_, a)}));
}

Value VariablePrecision::function(Value a) {
  const Value x = to_double(c_, a);
  if (c_.opcode() == "rsqrt") return round(approximate(Floats(c_), c_.opcode(), x));
  const ir::RoutineId routine = c_.opcode() == "sin"   ? ir::RoutineId::Sine
                                : c_.opcode() == "cos" ? ir::RoutineId::Cosine
                                : c_.opcode() == "lg2" ? ir::RoutineId::Log2
                                : c_.opcode() == "ex2" ? ir::RoutineId::Exp2
                                                       : ir::RoutineId::Tanh;
  return round(c_.routine(routine, Type::B64, {x}));
}

}  // namespace softwarp::lower
