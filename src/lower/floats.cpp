#include "lower/floats.hpp"

#include <cmath>

#include "lower/integers.hpp"

namespace softwarp::lower {
namespace {

constexpr uint32_t kSign = kBinary32.sign();

// Rounds away the low `count` bits of a binary32 number. A carry runs on into the exponent, as it should.
Value round_off(ir::Builder& b, Value bits, unsigned count, Rounding rounding) {
  const uint32_t below_one = (1U << count) - 1;
  Value push = b.u32(0);
  if (rounding == Rounding::Nearest) {
    push = b.add(field(b, bits, count, 1, false), below_one / 2);
  } else if (rounding != Rounding::Zero) {
    const Value negative = b.shr_s(bits, 31);
    push = b.bit_and(rounding == Rounding::Down ? negative : b.bit_not(negative), below_one);
  }
  return b.shr_u(b.add(bits, push), count);
}

// The magnitude of a finite result. Below the normal range, adding a number whose last place is the format's rounds.
Value narrow_exponent(ir::Builder& b, Value value, SmallFloat format) {
  const Value magnitude = b.min_u(b.bit_and(value, ~kSign), b.f32(format.decode(format.largest())));
  const Value rebiased = b.sub(magnitude, uint32_t(kBinary32.bias() - format.bias()) << 23);
  const Value normal = round_off(b, rebiased, 23 - format.fraction_bits, Rounding::Nearest);
  const Value offset = b.f32(format.decode(1) * 0x1p23F);
  const Value subnormal = b.sub(Floats(b, kEitherWay).add(magnitude, offset), offset);
  return b.select(b.lt_u(magnitude, b.f32(format.decode(format.least_normal()))), subnormal, normal);
}

}  // namespace

Floats Floats::rounding(Rounding rounding) const {
  ir::FloatMode mode = mode_;
  mode.rounding = rounding;
  return Floats(b_, mode);
}

Value Floats::op(Op op, std::initializer_list<Value> args) const { return b_.op(op, args, mode_); }

Value Floats::like(Value other, double number) const {
  return b_.type(other) == Type::B32 ? b_.f32(float(number)) : b_.f64(number);
}

Value Floats::from_integer(Value integer, Type to, bool is_signed) const {
  if (b_.type(integer) == Type::B16) integer = b_.resize(integer, Type::B32, is_signed);
  ir::FloatMode mode = to == Type::B32 ? kEitherWay : ir::FloatMode{};
  mode.rounding = mode_.rounding;
  return b_.emit(is_signed ? Op::SToF : Op::UToF, to, {integer}, mode);
}

Value Floats::flush(Value a) const { return mode_.ftz && !mode_.ftz_is_optional ? b_.op(Op::FFlush, {a}) : a; }

Value Floats::holds(Value a, uint8_t relations, Value b) const {
  return b_.op(Op::FCmp, {a, b},
               ir::FloatMode{.ftz = mode_.ftz, .relations = relations, .ftz_is_optional = mode_.ftz_is_optional});
}

Value Floats::clamp(Value a, double low, double high) const {
  a = b_.select(holds(a, ir::kLess, low), like(a, low), a);
  return b_.select(holds(a, ir::kGreater, high), like(a, high), a);
}

Value Floats::saturate(Value a) const {
  a = b_.select(holds(a, ir::kGreater, 0.0), a, like(a, 0));
  return b_.select(either_way().holds(a, ir::kLess, 1.0), a, like(a, 1));
}

Value min_max(Context& c, const Floats& f, Value a, Value b, Value signs) {
  const Op op = c.opcode() == "min" || c.has("min") ? Op::FMin : Op::FMax;
  Value result = c.has("abs") ? f.op(op, {f.abs(a), f.abs(b)}) : f.op(op, {a, b});
  if (c.has("xorsign")) result = c.select(f.is_nan(result), result, merge(c, result, signs, c.u32(kSign)));
  return c.has("NaN") ? c.select(f.holds(a, ir::kUnordered, b), c.u32(kBinary32.nan()), result) : result;
}

SmallFloat format_of(ptx::Type type) {
  switch (type) {
    case ptx::Type::F16:
    case ptx::Type::F16x2: return kHalf;
    case ptx::Type::BF16:
    case ptx::Type::BF16x2: return kBrain;
    case ptx::Type::E4M3x2:
    case ptx::Type::E4M3x4: return kE4M3;
    case ptx::Type::E5M2x2:
    case ptx::Type::E5M2x4: return kE5M2;
    default: return kBinary32;
  }
}

Value widen(ir::Builder& b, Value bits, SmallFloat format) {
  if (format == kBrain) return b.shl(b.resize(bits, Type::B32), 16);
  if (format.has_infinity) return b.op(Op::HalfToF, {b.shl(bits, kHalf.fraction_bits - format.fraction_bits)});
  // With a spare exponent bit, e4m3 is an f16 that is too small by a power of two.
  const Value half = b.bit_and(b.shr_s(b.shl(bits, 8), 1), 0xbfff);
  const Value value = Floats(b, kEitherWay).mul(b.op(Op::HalfToF, {half}), std::exp2(kHalf.bias() - format.bias()));
  return b.select(b.eq(b.bit_and(bits, format.nan()), format.nan()), b.u32(kBinary32.nan()), value);
}

Value narrow(ir::Builder& b, Value value, SmallFloat format, Rounding rounding) {
  const Floats f(b, kEitherWay);
  if (format == kHalf) {
    const bool subnormals_vanish = rounding == Rounding::Nearest || rounding == Rounding::Zero;
    return (subnormals_vanish ? f : Floats(b)).rounding(rounding).op(Op::FToHalf, {value});
  }
  Value bits = format.exponent_bits == 8
                   ? round_off(b, value, 23 - format.fraction_bits, rounding)
                   : merge(b, narrow_exponent(b, value, format), b.shr_u(value, 24), b.u32(format.sign()));
  bits = b.select(f.is_nan(value), b.u32(format.nan()), bits);
  return format == kTensorFloat ? b.shl(bits, 13) : b.resize(bits, Type::B16);
}

Value to_small(Context& c, Value value, SmallFloat format) {
  if (c.has("satfinite") && format.sign() > 0xff) {
    const float largest = format.decode(format.largest());
    value = Floats(c, kEitherWay).clamp(value, -largest, largest);
  }
  const Value bits = narrow(c, value, format, c.rounding());
  if (!c.has("relu")) return bits;
  return format.sign() > 0xff ? c.max_s(bits, 0) : c.select(c.lt_u(bits, format.sign()), bits, c.like(bits, 0));
}

Value odd_from_integer(ir::Builder& b, Value integer, Type to, bool is_signed) {
  const Value cut = Floats(b).rounding(Rounding::Zero).from_integer(integer, to, is_signed);
  const Value back = b.emit(is_signed ? Op::FToS : Op::FToU, b.type(integer), {cut});
  return b.bit_or(cut, b.resize(b.ne(back, integer), to));
}

Value odd_from_double(ir::Builder& b, Value value) {
  const Floats f(b);
  const Value cut = f.rounding(Rounding::Zero).op(Op::FTrunc, {value});
  return b.bit_or(cut, b.resize(f.holds(f.op(Op::FExt, {cut}), ir::kLess | ir::kGreater, value), Type::B32));
}

}  // namespace softwarp::lower
