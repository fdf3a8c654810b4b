// The .approx functions, as minimax polynomials that keep within about half of the documented errors.
#include <cmath>
#include <numbers>

#include "lower/floats.hpp"

namespace softwarp::lower {
namespace {

// Adding this rounds a small number to a whole one, which the sum holds in its low bits.
constexpr double kWhole = 0x1.8p23;

// Coefficients start with the constant term.
Value polynomial(const Floats& f, Value x, std::initializer_list<double> coefficients) {
  auto coefficient = std::rbegin(coefficients);
  Value sum = f.like(x, *coefficient);
  while (++coefficient != std::rend(coefficients)) sum = f.fma(sum, x, f.like(x, *coefficient));
  return sum;
}

// Exact for whole numbers. The scale's exponent field reaches 0 and 255, which give zero and infinity.
Value exp2(const Floats& mode, Value x) {
  ir::Builder& b = mode.builder();
  const Floats f = mode.either_way();
  const double lift = mode.mode().ftz ? 0 : 64;  // keeps the scale of a subnormal result normal
  x = f.clamp(x, -127 - lift, 128);
  const Value whole = f.rounding(Rounding::Down).round(x);
  const Value power =
      polynomial(f, f.sub(x, whole), {1, 0.693147, 0.24023, 0.055481624, 0.009683724, 0.0012384531, 0.00021920206});
  const auto scaled = [&](Value bias) { return f.mul(power, b.shl(f.add(whole, bias), 23)); };
  if (lift == 0) return scaled(f.like(x, kWhole + 127));
  const Value is_small = f.holds(x, ir::kLess, 0.0);
  const Value lifted = scaled(b.select(is_small, f.like(x, kWhole + 127 + lift), f.like(x, kWhole + 127)));
  return mode.mul(lifted, b.select(is_small, f.like(x, std::exp2(-lift)), f.like(x, 1)));
}

// Splits x into a power of two and a factor within a square root of two from 1, so that powers of two are exact.
Value log2(const Floats& mode, Value x) {
  ir::Builder& b = mode.builder();
  const Floats f = mode.either_way();
  const Value is_tiny = mode.mode().ftz ? b.boolean(false) : f.holds(x, ir::kLess, 0x1p-126);
  const Value normal = b.select(is_tiny, f.mul(x, 0x1p24), x);
  const Value exponent = b.shr_s(b.sub(normal, f.like(x, std::numbers::sqrt2 / 2)), 23);
  const Value offset = f.add(b.sub(normal, b.shl(exponent, 23)), -1.0);
  const Value slope = polynomial(
      f, offset,
      {1.442695, -0.7213472, 0.4809087, -0.36071485, 0.28797555, -0.23871534, 0.21495305, -0.20862682, 0.12954234});
  const Value whole = f.from_integer(b.select(is_tiny, b.sub(exponent, 24), exponent), Type::B32, true);
  const Value positive = b.select(f.holds(x, ir::kEqual, INFINITY), x, f.fma(offset, slope, whole));
  const Value other = b.select(mode.holds(x, ir::kEqual, 0.0), f.like(x, -INFINITY), b.u32(kBinary32.nan()));
  return b.select(mode.holds(x, ir::kGreater, 0.0), positive, other);
}

// Takes away a multiple of pi, whose parity gives the sign. Like a GPU's, the sine flushes subnormals even without
// .ftz.
Value sine_or_cosine(ir::Builder& b, Value x, bool is_sine) {
  constexpr double kPiHead = 0x1.921fb4p1;
  const Floats f(b, kEitherWay);
  const Value shifted = f.fma(x, f.like(x, std::numbers::inv_pi), f.like(x, kWhole));
  const Value turns = f.add(shifted, -kWhole);
  const Value rough = f.fma(turns, f.like(x, -kPiHead), x);
  const Value angle = f.clamp(f.fma(turns, f.like(x, kPiHead - std::numbers::pi), rough), -1.5712, 1.5712);
  const Value square = f.mul(angle, angle);
  const Value even = is_sine ? polynomial(f, square, {1, -0.16666657, 0.008333009, -0.00019806012, 2.5979e-6})
                             : polynomial(f, square, {1, -0.4999993, 0.04166397, -0.0013855802, 2.3191762e-5});
  const Value factor = b.bit_xor(is_sine ? angle : f.like(x, 1), b.shl(shifted, 31));
  return Floats(b, {.ftz = true}).mul(even, factor);
}

Value tanh(ir::Builder& b, Value x) {
  const Floats f(b, kEitherWay);
  const Value square = f.mul(x, x);
  const Value numerator = f.mul(x, polynomial(f, square, {1, 0.12268256, 0.0022438068, 3.7582095e-6}));
  const Value ratio = f.div(numerator, polynomial(f, square, {1, 0.45600757, 0.020924957, 0.00013856424}));
  const Value limit = b.select(f.holds(x, ir::kLess, -1.0), f.like(x, -1), f.like(x, 1));
  const Value result = b.select(f.holds(square, ir::kGreater, 7.25 * 7.25), limit, ratio);
  return b.select(f.holds(square, ir::kLess, 0x1p-24), x, result);
}

}  // namespace

Value approximate(const Floats& f, std::string_view opcode, Value x) {
  if (opcode == "rsqrt") return f.either_way().div(f.like(x, 1), f.op(Op::FSqrt, {x}));
  if (opcode == "ex2") return exp2(f, x);
  if (opcode == "lg2") return log2(f, x);
  if (opcode == "tanh") return tanh(f.builder(), x);
  return sine_or_cosine(f.builder(), x, opcode == "sin");
}

}  // namespace softwarp::lower
