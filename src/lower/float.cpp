// Arithmetic in binary32, binary64 and variable precision.
#include <cmath>

#include "lower/floats.hpp"
#include "lower/integers.hpp"
#include "lower/variable_precision.hpp"

namespace softwarp::lower {
namespace {

bool is_double(const Context& c) { return c.ptx_type() == ptx::Type::F64; }

Floats floats_of(Context& c, bool may_contract = false) {
  return Floats(c, {c.rounding(), !is_double(c) && flushes(c), may_contract && !c.explicit_rounding()});
}

bool is_pair(const Context& c) { return c.ptx_type() == ptx::Type::F32x2; }

ptx::Type element_type(const Context& c) { return is_pair(c) ? ptx::Type::F32 : c.ptx_type(); }

bool is_variable(const Context& c) { return has_variable_precision(c, element_type(c)); }

// A source, or one half of a pair, in the type of the arithmetic.
Value exact_source(Context& c, size_t index, unsigned half) {
  const Value value = c.source(index);
  if (is_pair(c)) return c.resize(c.shr_u(value, 32 * half), Type::B32);
  return c.type(value) == Type::B16 ? widen(c, value, format_of(c.operand_type(index))) : value;
}

Value source(Context& c, size_t index, unsigned half = 0) {
  const Value value = exact_source(c, index, half);
  return is_variable(c) ? VariablePrecision(c).cut(floats_of(c).flush(value)) : value;
}

Value finish(Context& c, Value result) {
  if (is_variable(c)) result = floats_of(c).flush(result);
  return c.has("sat") ? floats_of(c).saturate(result) : result;
}

void set_result(Context& c, Value result) { c.set(0, finish(c, result)); }

// `make` gives the result, or each half of a pair.
void set_elements(Context& c, auto make) {
  c.set(0, from_elements(c, c.ptx_type(), [&](unsigned half) { return finish(c, make(half)); }));
}

// Math libraries round to a whole number by adding a constant near 2^23 or 1.5 * 2^23. That needs all 24 bits.
bool adds_rounding_constant(Context& c, Value addend) {
  if (element_type(c) != ptx::Type::F32 || !c.function().is_constant(addend)) return false;
  const float size = std::abs(std::bit_cast<float>(uint32_t(c.function().bits(addend))));
  return (size >= 0x1p23F && size <= 0x1p23F + 0x1p16F) || std::abs(size - 0x1.8p23F) <= 0x1p16F;
}

void arithmetic(Context& c, Op op) {
  set_elements(c, [&](unsigned half) {
    const Value a = exact_source(c, 1, half);
    const Value b = exact_source(c, 2, half);
    if (is_variable(c) && (op == Op::FMul || !(adds_rounding_constant(c, a) || adds_rounding_constant(c, b)))) {
      return VariablePrecision(c).apply(op, source(c, 1, half), source(c, 2, half));
    }
    return floats_of(c, /*may_contract=*/true).op(op, {a, b});
  });
}

Value divide(Context& c, Value a, Value b) {
  return is_variable(c) ? VariablePrecision(c).apply(Op::FDiv, a, b) : floats_of(c).div(a, b);
}

Value flush_double(Context& c, Value value) {
  const Value is_tiny = Floats(c).holds(Floats(c).abs(value), ir::kLess, 0x1p-1022);
  return c.select(is_tiny, c.bit_and(value, c.f64(-0.0)), value);
}

}  // namespace

void lower_float_add(Context& c) { arithmetic(c, Op::FAdd); }

void lower_float_sub(Context& c) { arithmetic(c, Op::FSub); }

void lower_float_mul(Context& c) { arithmetic(c, Op::FMul); }

void lower_float_fma(Context& c) {
  set_elements(c, [&](unsigned half) {
    const Value addend = exact_source(c, 3, half);
    if (!is_variable(c) || adds_rounding_constant(c, addend)) {
      return floats_of(c).op(Op::FFma, {exact_source(c, 1, half), exact_source(c, 2, half), addend});
    }
    VariablePrecision precision(c);
    const Value product = precision.apply(Op::FMul, source(c, 1, half), source(c, 2, half));
    return precision.apply(Op::FAdd, product, source(c, 3, half));
  });
}

void lower_float_div(Context& c) {
  const Value a = source(c, 1);
  Value b = source(c, 2);
  if (c.has("approx") && !is_variable(c)) {
    // A GPU multiplies by the reciprocal, which it flushes.
    const Floats f(c, kEitherWay);
    b = c.select(f.holds(f.abs(b), ir::kGreater, 0x1p126), merge(c, c.f32(INFINITY), b, c.f32(-0.0F)), b);
  }
  set_result(c, divide(c, a, b));
}

// ptxas accepts .ftz on the rounded binary64 forms, where a GPU flushes nothing.
void lower_rcp(Context& c) {
  const Value a = source(c, 1);
  set_result(c, divide(c, Floats(c).like(a, 1), a));
}

void lower_sqrt(Context& c) {
  const Value a = source(c, 1);
  set_result(c, is_variable(c) ? VariablePrecision(c).square_root(a) : floats_of(c).op(Op::FSqrt, {a}));
}

void lower_approximation(Context& c) {
  const Value a = source(c, 1);
  set_result(c, is_variable(c) ? VariablePrecision(c).function(a) : approximate(floats_of(c), c.opcode(), a));
}

// These see and give only the upper 32 bits.
void lower_upper_word_approximation(Context& c) {
  constexpr uint64_t kUpper = ~uint64_t{0} << 32;
  const Floats f(c);
  const Value a = flush_double(c, c.bit_and(c.source(1), kUpper));
  const Value result = flush_double(c, f.div(c.f64(1), c.opcode() == "rcp" ? a : f.op(Op::FSqrt, {a})));
  c.set(0, c.bit_and(c.select(f.is_nan(result), c.u64(INT64_MAX), result), kUpper));
}

void lower_float_abs_neg(Context& c) {
  c.set(0, c.op(c.opcode() == "abs" ? Op::FAbs : Op::FNeg, {floats_of(c).flush(source(c, 1))}));
}

void lower_copysign(Context& c) {
  const Value sign = c.source(1);
  c.set(0, merge(c, c.source(2), sign, Floats(c).like(sign, -0.0)));
}

void lower_float_min_max(Context& c) {
  const Value a = source(c, 1);
  const Value b = source(c, 2);
  const Value of_two = min_max(c, floats_of(c), a, b, c.bit_xor(a, b));
  c.set(0, c.operand_count() == 3 ? of_two : min_max(c, floats_of(c), of_two, source(c, 3), of_two));
}

}  // namespace softwarp::lower
