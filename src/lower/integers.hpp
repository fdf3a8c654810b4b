// Integer steps that several instruction families share.
#pragma once

#include "lower/context.hpp"

namespace softwarp::lower {

// The low `count` bits set; all of them if the count is the width or more.
inline Value low_bits(ir::Builder& b, Value count) { return b.bit_not(b.shl(b.like(count, ~uint64_t{0}), count)); }

// The `bits` bits from `position` on, extended to the value's own width.
inline Value field(ir::Builder& b, Value value, unsigned position, unsigned bits, bool is_signed) {
  const unsigned spare = ir::width(b.type(value)) - bits;
  if (is_signed) return b.shr_s(b.shl(value, spare - position), spare);
  return b.bit_and(b.shr_u(value, position), ir::all_ones(b.type(value)) >> spare);
}

// `into`, with the bits that `mask` names taken from `value`.
inline Value merge(ir::Builder& b, Value into, Value value, Value mask) {
  return b.bit_or(b.bit_and(into, b.bit_not(mask)), b.bit_and(value, mask));
}

// Clamps a signed value to the range of an integer type that is no wider.
inline Value saturate(ir::Builder& b, Value value, unsigned bits, bool is_signed) {
  const uint64_t most = ~uint64_t{0} >> (64 - bits + is_signed);
  if (bits < ir::width(b.type(value))) value = b.min_s(value, most);
  return b.max_s(value, is_signed ? ~most : 0);
}

inline Value high_product(ir::Builder& b, Value x, Value y, bool is_signed) {
  return b.op(is_signed ? Op::MulHiS : Op::MulHiU, {x, y});
}

// The instruction's comparison, .eq to .hs.
Value compare_integers(Context& c, Value a, Value b, bool is_signed);

// A type's element: the value itself, or for a pair such as .f16x2 its low or high half, as B16.
inline Value element(ir::Builder& b, Value value, ptx::Type type, unsigned index) {
  if (!ptx::is_packed(type)) return value;
  return b.resize(b.shr_u(value, index * ptx::bits(type) / 2), Type::B16);
}

// The value of a type whose elements `make(index)` gives.
template <typename Make>
Value from_elements(ir::Builder& b, ptx::Type type, Make make) {
  const Value low = make(0);
  if (!ptx::is_packed(type)) return low;
  const Value high = b.shl(b.resize(make(1), ir_type(type)), ptx::bits(type) / 2);
  return b.bit_or(b.resize(low, ir_type(type)), high);
}

}  // namespace softwarp::lower
