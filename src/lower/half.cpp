// Arithmetic in f16 and bf16, done in binary32. That has more than twice their bits, so a sum or a product may be
// rounded to it first.
#include "lower/floats.hpp"
#include "lower/integers.hpp"

namespace softwarp::lower {
namespace {

// The NaN that a tensor copy stores for an element outside its tensor.
constexpr uint16_t kOutOfBounds = 0x7ff7;

// One element of an instruction.
class Element {
 public:
  Element(Context& c, unsigned index) : c_(c), index_(index) {}

  // Every f16, and every product of two, is a normal binary32.
  Floats floats() const { return Floats(c_, format_ == kHalf ? kEitherWay : ir::FloatMode{.ftz = c_.has("ftz")}); }

  Value bits(size_t operand) const { return half_source(c_, operand, index_); }
  Value source(size_t operand) const { return widen(c_, bits(operand), format_); }

  Value result(Value value) const {
    const Floats f = floats();
    if (c_.has("sat")) value = f.saturate(value);
    if (c_.has("ftz") && format_ == kHalf) {
      const Value is_tiny = f.holds(f.abs(value), ir::kLess, 0x1p-14 - 0x1p-26);
      value = c_.select(is_tiny, f.mul(value, 0.0), value);
    }
    const Value bits = narrow(c_, value, format_, c_.rounding());
    return c_.has("relu") ? c_.max_s(bits, 0) : bits;
  }

 private:
  Context& c_;
  unsigned index_;
  SmallFloat format_ = format_of(c_.ptx_type());
};

template <typename Compute>
void for_each_element(Context& c, Compute compute) {
  c.set(0, from_elements(c, c.ptx_type(), [&](unsigned index) {
          const Element element(c, index);
          return element.result(compute(element));
        }));
}

// The product has few enough bits to be exact. So of the two ways to recover the sum's error one is exact, and the
// other gives zero or the same sign.
Value fma_to_odd(const Floats& f, Value x, Value y, Value z, bool may_overflow) {
  ir::Builder& b = f.builder();
  const Value sum = f.fma(x, y, z);
  Value error = f.add(f.fma(x, y, f.sub(z, sum)), f.add(z, f.fma(x, y, f.negate(sum))));
  // A product that overflows leaves a finite sum only by cancelling exactly. This turns its infinite error into NaN.
  if (may_overflow) error = f.fma(error, f.like(error, 0), error);
  const Value cut = b.add(sum, b.shr_s(b.bit_xor(sum, error), 31));
  return b.select(f.holds(error, ir::kLess | ir::kGreater, 0.0), b.bit_or(cut, 1), sum);
}

}  // namespace

Value half_source(Context& c, size_t operand, unsigned index) {
  const ptx::Type type = c.operand_type(operand);
  const Value bits = element(c, c.source(operand), type, index);
  if (!c.has("ftz") || format_of(type) != kHalf) return bits;
  return c.select(c.eq(c.bit_and(bits, kHalf.infinity()), 0), c.bit_and(bits, kHalf.sign()), bits);
}

void lower_half_arithmetic(Context& c) {
  const Op op = c.opcode() == "add" ? Op::FAdd : c.opcode() == "sub" ? Op::FSub : Op::FMul;
  for_each_element(c, [&](const Element& e) { return e.floats().op(op, {e.source(1), e.source(2)}); });
}

void lower_half_fma(Context& c) {
  for_each_element(c, [&](const Element& e) {
    const Value x = e.source(1);
    const Value y = e.source(2);
    const Value z = e.source(3);
    const Value sum = c.rounding() == Rounding::Nearest
                          ? fma_to_odd(e.floats(), x, y, z, format_of(c.ptx_type()) == kBrain)
                          : e.floats().rounding(c.rounding()).fma(x, y, z);
    if (!c.has("oob")) return sum;
    return c.select(c.bit_or(c.eq(e.bits(1), kOutOfBounds), c.eq(e.bits(2), kOutOfBounds)), c.f32(0), sum);
  });
}

void lower_half_abs_neg(Context& c) {
  const SmallFloat format = format_of(c.ptx_type());
  c.set(0, from_elements(c, c.ptx_type(), [&](unsigned index) {
          const Value bits = half_source(c, 1, index);
          const Value magnitude = c.bit_and(bits, format.nan());
          const Value result = c.opcode() == "abs" ? magnitude : c.bit_xor(bits, format.sign());
          return c.select(c.le_s(magnitude, format.infinity()), result, c.like(bits, format.nan()));
        }));
}

void lower_half_min_max(Context& c) {
  for_each_element(c, [&](const Element& e) { return min_max(c, e.floats(), e.source(1), e.source(2)); });
}

// Results that binary32 would flush are zero in f16 too.
void lower_half_approximation(Context& c) {
  for_each_element(c, [&](const Element& e) { return approximate(Floats(c, {.ftz = true}), c.opcode(), e.source(1)); });
}

}  // namespace softwarp::lower
