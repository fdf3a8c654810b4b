// cvt.
#include "lower/floats.hpp"
#include "lower/integers.hpp"
#include "lower/variable_precision.hpp"

namespace softwarp::lower {
namespace {

bool is_single(ptx::Type type) { return type == ptx::Type::F32 || type == ptx::Type::VF32; }

bool rounds_to_whole(const Context& c) { return c.has("rni") || c.has("rzi") || c.has("rmi") || c.has("rpi"); }

// The mode for steps on the source, in which .ftz concerns binary32 alone.
Floats source_floats(Context& c) {
  const ptx::Type type = c.ptx_type(1);
  if (type == ptx::Type::F16) return Floats(c, kEitherWay);
  // A GPU does not flush on the way to f16.
  return Floats(c, {.ftz = type != ptx::Type::F64 && c.ptx_type() != ptx::Type::F16 && flushes(c)});
}

// A float source as binary32 or binary64, rounded to a whole number if the instruction says so.
Value float_source(Context& c) {
  const ptx::Type type = c.ptx_type(1);
  const Floats f = source_floats(c);
  Value value = ptx::bits(type) == 16 ? widen(c, c.source(1), format_of(type)) : c.source(1);
  if (has_variable_precision(c, type)) value = VariablePrecision(c).cut(value);
  if (!rounds_to_whole(c)) return f.flush(value);
  if (c.has("rzi") && ptx::is_integer(c.ptx_type())) return value;
  const bool subnormals_vanish = c.type(value) == Type::B32 && (c.has("rni") || c.has("rzi"));
  return (subnormals_vanish ? Floats(c, kEitherWay) : f).rounding(c.rounding()).round(value);
}

// The source as a float of type `carrier`: rounded as the instruction says if that is the result, and otherwise so that
// the later rounding is as good as the only one.
Value carried_source(Context& c, Type carrier, bool is_result) {
  const ptx::Type type = c.ptx_type(1);
  const Floats f = Floats(c).rounding(c.rounding());
  if (ptx::is_integer(type)) {
    const Value integer = c.source(1);
    // What binary32 cannot hold is far past the end of f16.
    const bool is_direct = is_result || c.ptx_type() == ptx::Type::F16 || c.type(integer) < carrier;
    return is_direct ? f.from_integer(integer, carrier, ptx::is_signed(type))
                     : odd_from_integer(c, integer, carrier, ptx::is_signed(type));
  }
  const Value value = float_source(c);
  if (c.type(value) == carrier) return value;
  if (carrier == Type::B64) return source_floats(c).op(Op::FExt, {value});
  if (!is_result) return odd_from_double(c, value);
  return Floats(c, {c.rounding(), c.has("ftz")}).op(Op::FTrunc, {value});
}

}  // namespace

void lower_cvt_integer(Context& c) {
  const ptx::Type to = c.ptx_type();
  const ptx::Type from = c.ptx_type(1);
  Value value = c.source(1);
  if (c.has("sat")) {
    const unsigned bits = std::min(ptx::bits(to), ir::width(c.type(value)));
    value = ptx::is_signed(from) ? saturate(c, value, bits, ptx::is_signed(to))
                                 : c.min_u(value, ~uint64_t{0} >> (64 - bits + ptx::is_signed(to)));
  }
  c.set(0, c.resize(value, ir_type(to), ptx::is_signed(from)));
}

void lower_cvt_pack(Context& c) {
  const unsigned bits = ptx::bits(c.ptx_type());
  Value packed = c.operand_count() > 3 ? c.source(3) : c.u32(0);
  for (const size_t operand : {1, 2}) {
    const Value part = saturate(c, c.source(operand), bits, ptx::is_signed(c.ptx_type()));
    packed = c.bit_or(c.shl(packed, bits), field(c, part, 0, bits, false));
  }
  c.set(0, packed);
}

void lower_cvt_to_integer(Context& c) {
  const unsigned bits = ptx::bits(c.ptx_type());
  const bool is_signed = ptx::is_signed(c.ptx_type());
  const Value value = float_source(c);
  Value integer = c.emit(is_signed || bits < 32 ? Op::FToS : Op::FToU, bits == 64 ? Type::B64 : Type::B32, {value});
  if (bits < 32) integer = saturate(c, integer, bits, is_signed);
  if (const bool is_double = c.type(value) == Type::B64; is_double || bits == 64) {
    const Value is_nan = Floats(c, is_double ? ir::FloatMode{} : kEitherWay).is_nan(value);
    integer = c.select(is_nan, c.like(integer, uint64_t{1} << (bits - 1)), integer);
  }
  c.set(0, c.resize(integer, ir_type(c.ptx_type())));
}

void lower_cvt_to_float(Context& c) {
  const ptx::Type to = c.ptx_type();
  const bool is_small = ptx::bits(to) == 16;
  const Floats f(c, {.ftz = is_single(to) && flushes(c)});
  Value value = has_variable_precision(c, to) ? f.flush(VariablePrecision(c).round(carried_source(c, Type::B64, false)))
                                              : carried_source(c, is_small ? Type::B32 : ir_type(to), !is_small);
  if (c.has("sat")) value = f.saturate(value);
  c.set(0, is_small ? to_small(c, value, format_of(to)) : value);
}

// The first of two sources goes into the upper half.
void lower_cvt_pair(Context& c) {
  const ptx::Type from = c.ptx_type(1);
  c.set(0, from_elements(c, c.ptx_type(), [&](unsigned index) {
          const Value value = ptx::is_packed(from) ? widen(c, element(c, c.source(1), from, index), format_of(from))
                                                   : c.source(2 - index);
          return to_small(c, value, format_of(c.ptx_type()));
        }));
}

void lower_cvt_tf32(Context& c) { c.set(0, to_small(c, c.source(1), kTensorFloat)); }

// A GPU does this one with integers, and so takes some NaNs for infinity.
void lower_cvt_tf32_ties_away(Context& c) {
  constexpr uint32_t kLastPlace = 1 << 13;
  const auto is_finite = [&](Value bits) { return c.lt_u(c.bit_and(bits, INT32_MAX), kBinary32.infinity()); };
  const Value value = c.source(1);
  const Value rounded = c.bit_and(c.select(is_finite(value), c.add(value, kLastPlace / 2), value), -kLastPlace);
  c.set(0, c.has("satfinite") ? c.select(is_finite(rounded), rounded, c.sub(rounded, kLastPlace)) : rounded);
}

}  // namespace softwarp::lower
