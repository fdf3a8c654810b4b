// Extended-precision arithmetic. As on a GPU, subtraction adds the complement, so that a set flag means no borrow.
#include "lower/integers.hpp"

namespace softwarp::lower {
namespace {

// addc, subc and madc take the flag; the others start from `first_carry`.
void add(Context& c, Value a, Value b, bool first_carry) {
  const Value carry = c.opcode().ends_with('c') ? c.carry() : c.boolean(first_carry);
  const Value sum = c.add(c.add(a, b), c.resize(carry, c.type(a)));
  if (c.has("cc")) c.set_carry(c.select(carry, c.le_u(sum, a), c.lt_u(sum, a)));
  c.set(0, sum);
}

}  // namespace

void lower_add_with_carry(Context& c) { add(c, c.source(1), c.source(2), false); }

void lower_sub_with_carry(Context& c) { add(c, c.source(1), c.bit_not(c.source(2)), true); }

void lower_mad_with_carry(Context& c) {
  const Value a = c.source(1);
  const Value b = c.source(2);
  const Value product = c.has("hi") ? high_product(c, a, b, ptx::is_signed(c.ptx_type())) : c.mul(a, b);
  add(c, product, c.source(3), false);
}

}  // namespace softwarp::lower
