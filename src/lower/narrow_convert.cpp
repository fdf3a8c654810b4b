// Blackwell's cvt: floats of four and six bits, scales, fixed point, and stochastic rounding.
#include <algorithm>

#include "lower/floats.hpp"
#include "lower/integers.hpp"
#include "support/micro_float.hpp"

namespace softwarp::lower {
namespace {

constexpr uint32_t kScaleOfOne = 127;
constexpr uint32_t kScaleNan = 0xff;

std::optional<MicroFloat> micro_format(ptx::Type type) {
  if (type == ptx::Type::E2M1x2 || type == ptx::Type::E2M1x4) return kE2M1;
  if (type == ptx::Type::E2M3x2 || type == ptx::Type::E2M3x4) return kE2M3;
  if (type == ptx::Type::E3M2x2 || type == ptx::Type::E3M2x4) return kE3M2;
  return std::nullopt;
}

// What rounding needs to know of a format.
struct Codes {
  unsigned fraction_bits;
  int bias;
  uint32_t sign;
  uint32_t limit;  // what too large a number becomes
};

Codes destination_codes(const Context& c) {
  if (const std::optional<MicroFloat> micro = micro_format(c.ptx_type()))
    return {micro->fraction_bits, micro->bias(), micro->sign(), micro->largest()};
  const SmallFloat small = format_of(c.ptx_type());
  return {small.fraction_bits, small.bias(), small.sign(), c.has("satfinite") ? small.largest() : small.infinity()};
}

// The code of a binary32 number. `round` takes its significand, and how many bits of that must go.
Value encode(Context& c, Value value, auto round) {
  const Codes codes = destination_codes(c);
  const Value magnitude = c.bit_and(value, INT32_MAX);
  const Value exponent = c.max_u(c.shr_u(magnitude, 23), 1);
  const Value significand = c.sub(magnitude, c.shl(c.sub(exponent, 1), 23));
  const Value above_least = c.sub(exponent, kBinary32.bias() + 1 - codes.bias);
  const Value dropped = c.sub(c.u32(23 - codes.fraction_bits), c.min_s(above_least, 0));
  const Value size =
      c.min_u(c.add(c.shl(c.max_s(above_least, 0), codes.fraction_bits), round(significand, dropped)), codes.limit);
  const Value code = c.select(c.lt_s(value, 0), c.has("relu") ? c.u32(0) : c.bit_or(size, codes.sign), size);
  return c.select(c.le_u(magnitude, kBinary32.infinity()), code, c.u32(codes.sign - 1));
}

Value encode_nearest(Context& c, Value value) {
  return encode(c, value, [&](Value significand, Value dropped) {
    dropped = c.min_u(dropped, 31);
    const Value is_odd = c.bit_and(c.shr_u(significand, dropped), 1);
    return c.shr_u(c.add(c.add(significand, low_bits(c, c.sub(dropped, 1))), is_odd), dropped);
  });
}

// The random bits are added just below the last place.
Value encode_stochastically(Context& c, Value value, Value random, unsigned random_bits) {
  return encode(c, value, [&](Value significand, Value dropped) {
    return c.shr_u(c.add(c.shr_u(significand, c.sub(dropped, random_bits)), random), random_bits);
  });
}

// One element of the source, as binary32. The first of two operands is the upper one.
Value pair_source(Context& c, unsigned index) {
  const ptx::Type type = c.ptx_type(1);
  if (!ptx::is_packed(type)) return c.source(2 - index);
  const Value bits = element(c, c.source(1), type, index);
  if (type == ptx::Type::S2F6x2)
    return Floats(c, kEitherWay).mul(Floats(c).from_integer(field(c, bits, 0, 8, true), Type::B32, true), 0x1p-6);
  const std::optional<MicroFloat> micro = micro_format(type);
  if (!micro) return widen(c, bits, format_of(type));
  const Value size = c.shl(c.bit_and(bits, micro->largest()), kHalf.fraction_bits - micro->fraction_bits);
  const Value half = c.bit_or(size, c.mul(c.bit_and(bits, micro->sign()), kHalf.sign() / micro->sign()));
  return Floats(c, kEitherWay).mul(c.op(Op::HalfToF, {half}), micro->half_scale());
}

// A ue8m0 as binary64.
Value scale_value(Context& c, Value code) {
  code = c.resize(c.bit_and(code, 0xff), Type::B64);
  return c.select(c.eq(code, kScaleNan), c.u64(INT64_MAX), c.shl(c.add(code, 1023 - kScaleOfOne), 52));
}

// One element of the optional last operand.
Value scale_operand(Context& c, unsigned index) {
  if (!c.has("scaled::n2::ue8m0")) return c.f64(1);
  return scale_value(c, c.shr_u(c.source(c.operand_count() - 1), 8 * index));
}

void set_pair(Context& c, auto make) {
  c.set(0, from_elements(c, c.ptx_type(), [&](unsigned index) { return c.resize(make(index), Type::B16); }));
}

}  // namespace

void lower_cvt_to_micro(Context& c) {
  set_pair(c, [&](unsigned index) { return encode_nearest(c, pair_source(c, index)); });
}

void lower_cvt_from_narrow(Context& c) {
  set_pair(c, [&](unsigned index) {
    Value value = pair_source(c, index);
    const Floats f(c);
    if (c.has("scaled::n2::ue8m0")) value = odd_from_double(c, f.mul(f.op(Op::FExt, {value}), scale_operand(c, index)));
    return to_small(c, value, format_of(c.ptx_type()));
  });
}

// The sign is ignored, and 2^-127 is the least scale.
void lower_cvt_to_scale(Context& c) {
  set_pair(c, [&](unsigned index) {
    const Value magnitude = c.bit_and(pair_source(c, index), INT32_MAX);
    Value code = c.shr_u(c.has("rp") ? c.add(magnitude, kBinary32.least_normal() - 1) : magnitude, 23);
    code = c.select(c.le_u(magnitude, c.f32(0x1p-127F)), c.u32(0), c.min_u(code, kScaleNan - c.has("satfinite")));
    return c.select(c.le_u(magnitude, kBinary32.infinity()), code, c.u32(kScaleNan));
  });
}

void lower_cvt_from_scale(Context& c) {
  set_pair(c, [&](unsigned index) {
    const Value code = c.bit_and(element(c, c.source(1), c.ptx_type(1), index), 0xff);
    const Value number = c.max_u(c.shl(code, kBrain.fraction_bits), kBrain.least_normal() / 2);
    return c.select(c.eq(code, kScaleNan), c.like(code, kBrain.nan()), number);
  });
}

// s2f6 is a signed byte that counts 64ths.
void lower_cvt_to_fixed(Context& c) {
  set_pair(c, [&](unsigned index) {
    const Floats f(c);
    const Value count = f.round(f.mul(f.div(f.op(Op::FExt, {pair_source(c, index)}), scale_operand(c, index)), 64));
    const Value whole = c.max_s(c.min_s(c.emit(Op::FToS, Type::B32, {count}), INT8_MAX), c.has("relu") ? 0 : INT8_MIN);
    return c.select(f.is_nan(count), c.u32(INT8_MAX), c.bit_and(whole, 0xff));
  });
}

// The first source goes into the highest bits. Where two share 16 random bits, one takes them in reverse.
void lower_cvt_stochastic(Context& c) {
  const ptx::Type type = c.ptx_type();
  const unsigned count = info(type).count;
  const std::vector<Value> values = count == 4 ? c.sources(1) : std::vector{c.source(1), c.source(2)};
  const Value random = c.source(c.operand_count() - 1);
  const unsigned random_bits = type == ptx::Type::F16x2 ? 13 : type == ptx::Type::E2M1x4 ? 8 : 16;
  const auto share = [&](unsigned i) {
    if (count == 2) return field(c, random, 16 - 16 * i, random_bits, false);
    if (type == ptx::Type::E2M1x4) return field(c, random, 24 - i % 2 * 16 - i / 2 * 8, random_bits, false);
    const Value half = field(c, random, 16 - i / 2 * 16, random_bits, false);
    return i % 2 == 0 ? c.shr_u(c.op(Op::Brev, {half}), 16) : half;
  };
  Value packed = c.u32(0);
  for (unsigned i = 0; i < count; ++i)
    packed =
        c.bit_or(c.shl(packed, ptx::bits(type) / count), encode_stochastically(c, values[i], share(i), random_bits));
  c.set(0, packed);
}

}  // namespace softwarp::lower
