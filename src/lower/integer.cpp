// Integer arithmetic.
#include "lower/integers.hpp"

namespace softwarp::lower {
namespace {

bool is_signed(const Context& c) { return ptx::is_signed(c.ptx_type()); }

// Sets d to combine(a, b), for each half of a packed type.
template <typename Combine>
void binary(Context& c, Combine combine) {
  const ptx::Type type = c.ptx_type();
  const Value a = c.source(1);
  const Value b = c.source(2);
  c.set(0, from_elements(c, type, [&](unsigned i) { return combine(element(c, a, type, i), element(c, b, type, i)); }));
}

// Saturation first limits a to the values for which the result fits, so that nothing need be wider than 32 bits.
Value add(Context& c, Value a, Value b) {
  if (c.has("sat")) {
    a = c.max_s(a, c.sub(c.u32(INT32_MIN), c.min_s(b, 0)));
    a = c.min_s(a, c.sub(c.u32(INT32_MAX), c.max_s(b, 0)));
  }
  return c.add(a, b);
}

Value subtract(Context& c, Value a, Value b) {
  if (c.has("sat")) {
    a = c.max_s(a, c.add(c.max_s(b, 0), c.u32(INT32_MIN)));
    a = c.min_s(a, c.add(c.min_s(b, 0), c.u32(INT32_MAX)));
  }
  return c.sub(a, b);
}

// Ends a multiplication, or a multiply-add.
void set_product(Context& c, Value product) {
  c.set(0, c.operand_count() > 3 ? add(c, product, c.source(3)) : product);
}

Value minimum(Context& c, Value a, Value b) { return is_signed(c) ? c.min_s(a, b) : c.min_u(a, b); }

Value maximum(Context& c, Value a, Value b) { return is_signed(c) ? c.max_s(a, b) : c.max_u(a, b); }

}  // namespace

void lower_integer_add(Context& c) {
  binary(c, [&](Value a, Value b) { return add(c, a, b); });
}

void lower_integer_sub(Context& c) { c.set(0, subtract(c, c.source(1), c.source(2))); }

void lower_integer_mul(Context& c) {
  const Type type = ir_type(c.operand_type(0));
  const Value a = c.resize(c.source(1), type, is_signed(c));
  const Value b = c.resize(c.source(2), type, is_signed(c));
  set_product(c, c.has("hi") ? high_product(c, a, b, is_signed(c)) : c.mul(a, b));
}

void lower_mul24(Context& c) {
  const Value a = c.source(1);
  const Value b = c.source(2);
  if (c.has("hi")) return set_product(c, high_product(c, c.shl(a, 8), c.shl(b, 8), is_signed(c)));
  set_product(c, c.mul(field(c, a, 0, 24, is_signed(c)), field(c, b, 0, 24, is_signed(c))));
}

void lower_integer_div(Context& c) { c.set(0, c.op(is_signed(c) ? Op::DivS : Op::DivU, {c.source(1), c.source(2)})); }

void lower_rem(Context& c) { c.set(0, c.op(is_signed(c) ? Op::RemS : Op::RemU, {c.source(1), c.source(2)})); }

void lower_integer_abs(Context& c) {
  const Value a = c.source(1);
  c.set(0, c.max_s(a, c.negate(a)));
}

void lower_integer_neg(Context& c) { c.set(0, c.negate(c.source(1))); }

void lower_sad(Context& c) {
  const Value a = c.source(1);
  const Value b = c.source(2);
  c.set(0, c.add(c.sub(maximum(c, a, b), minimum(c, a, b)), c.source(3)));
}

void lower_integer_min_max(Context& c) {
  binary(c, [&](Value a, Value b) {
    const Value chosen = c.opcode() == "min" ? minimum(c, a, b) : maximum(c, a, b);
    return c.has("relu") ? c.max_s(chosen, 0) : chosen;
  });
}

void lower_dp4a(Context& c) {
  const uint32_t signs = (is_signed(c) ? 1 : 0) | (ptx::is_signed(c.ptx_type(1)) ? 2 : 0);
  c.set(0, c.op(Op::Dp4a, {c.source(1), c.source(2), c.source(3)}, signs));
}

void lower_dp2a(Context& c) {
  const Value a = c.source(1);
  const Value b = c.shr_u(c.source(2), c.has("hi") ? 16 : 0);
  Value sum = c.source(3);
  for (unsigned i = 0; i < 2; ++i) {
    const Value half = field(c, a, 16 * i, 16, is_signed(c));
    sum = c.add(sum, c.mul(half, field(c, b, 8 * i, 8, ptx::is_signed(c.ptx_type(1)))));
  }
  c.set(0, sum);
}

}  // namespace softwarp::lower
