// Arithmetic in f16 and bf16, done in binary32. That has more than twice their bits, so a sum or a product may be
// rounded to it first.
#include "lower/floats.hpp"
#include "lower/integers.hpp"

namespace softwarp::lower {
namespace {

// The magnitude of the NaN that a tensor copy stores for an element outside its tensor.
constexpr uint16_t kOutOfBounds = 0x7ff7;

// One element of an instruction.
class Element {
 public:
  Element(Context& c, unsigned index) : c_(c), index_(index) {}

  // Every f16, and every product of two, is a normal binary32.
  Floats floats() const { return Floats(c_, format_ == kHalf ? kEitherWay : ir::FloatMode{.ftz = c_.has("ftz")}); }

  Value bits(size_t operand) const { return half_element(c_, c_.source(operand), index_); }
  Value of(Value whole) const { return widen(c_, half_element(c_, whole, index_), format_); }
  Value source(size_t operand) const { return of(c_.source(operand)); }

  // Rounded to odd. The product has few enough bits to be exact, so of the two ways to recover the sum's error one is
  // exact, and the other gives zero or the same sign.
  Value fma(Value x, Value y, Value z) const {
    const Floats f = floats();
    const Value sum = f.fma(x, y, z);
    Value error = f.add(f.fma(x, y, f.sub(z, sum)), f.add(z, f.fma(x, y, f.negate(sum))));
    // A product that overflows leaves a finite sum only by cancelling exactly. This turns its infinite error into NaN.
    if (format_ == kBrain) error = f.fma(error, c_.f32(0), error);
    const Value cut = c_.add(sum, c_.shr_s(c_.bit_xor(sum, error), 31));
    return c_.select(f.holds(error, ir::kLess | ir::kGreater, 0.0), c_.bit_or(cut, 1), sum);
  }

  Value result(Value value) const {
    const Floats f = floats();
    if (c_.has("sat")) value = f.saturate(value);
    if (c_.has("ftz") && format_ == kHalf) {
      const Value is_tiny = f.holds(f.abs(value), ir::kLess, 0x1p-14 - 0x1p-26);
      value = c_.select(is_tiny, f.mul(value, 0.0), value);
    }
    const Value bits = narrow(c_, value, format_);
    return c_.has("relu") ? c_.max_s(bits, 0) : bits;
  }

 private:
  Context& c_;
  unsigned index_;
  SmallFloat format_ = format_of(c_.ptx_type());
};

template <typename Compute>
Value set_elements(Context& c, Compute compute) {
  const Value result = from_elements(c, c.ptx_type(), [&](unsigned index) {
    const Element element(c, index);
    return element.result(compute(element));
  });
  c.set(0, result);
  return result;
}

const Context::Product* fusable_product(Context& c, Value value) {
  const auto found = c.fusable_products.find(value);
  if (found == c.fusable_products.end() || c.has("rn")) return nullptr;
  return found->second.type == c.ptx_type() && found->second.ftz == c.has("ftz") ? &found->second : nullptr;
}

}  // namespace

Value half_element(Context& c, Value whole, unsigned index) {
  const ptx::Type type = c.operand_type(1);
  const Value bits = element(c, whole, type, index);
  if (!c.has("ftz") || format_of(type) != kHalf) return bits;
  return c.select(c.eq(c.bit_and(bits, kHalf.infinity()), 0), c.bit_and(bits, kHalf.sign()), bits);
}

// Like ptxas, fuses with a product when neither instruction names its rounding.
void lower_half_add_sub(Context& c) {
  const Context::Product* first = fusable_product(c, c.source(1));
  const Context::Product* second = fusable_product(c, c.source(2));
  const bool subtracts = c.opcode() == "sub";
  set_elements(c, [&](const Element& e) {
    const auto with_sign = [&](Value term) { return subtracts ? e.floats().negate(term) : term; };
    if (first) return e.fma(e.of(first->factors[0]), e.of(first->factors[1]), with_sign(e.source(2)));
    if (second) return e.fma(with_sign(e.of(second->factors[0])), e.of(second->factors[1]), e.source(1));
    return e.floats().op(subtracts ? Op::FSub : Op::FAdd, {e.source(1), e.source(2)});
  });
}

void lower_half_mul(Context& c) {
  const Context::Product product{c.ptx_type(), c.has("ftz"), {c.source(1), c.source(2)}};
  const Value result = set_elements(c, [&](const Element& e) { return e.floats().mul(e.source(1), e.source(2)); });
  if (!c.has("rn") && !c.has("sat")) c.fusable_products[result] = product;
}

void lower_half_fma(Context& c) {
  set_elements(c, [&](const Element& e) {
    const Value sum = e.fma(e.source(1), e.source(2), e.source(3));
    if (!c.has("oob")) return sum;
    const auto is_outside = [&](size_t operand) { return c.eq(c.bit_and(e.bits(operand), INT16_MAX), kOutOfBounds); };
    return c.select(c.bit_or(is_outside(1), is_outside(2)), c.f32(0), sum);
  });
}

void lower_half_abs_neg(Context& c) {
  const SmallFloat format = format_of(c.ptx_type());
  c.set(0, from_elements(c, c.ptx_type(), [&](unsigned index) {
          const Value bits = half_element(c, c.source(1), index);
          const Value magnitude = c.bit_and(bits, format.nan());
          const Value result = c.opcode() == "abs" ? magnitude : c.bit_xor(bits, format.sign());
          return c.select(c.le_s(magnitude, format.infinity()), result, c.like(bits, format.nan()));
        }));
}

void lower_half_min_max(Context& c) {
  set_elements(c, [&](const Element& e) {
    // Widening may lose the sign of a NaN.
    const Value signs = c.shl(c.resize(c.bit_xor(e.bits(1), e.bits(2)), Type::B32), 16);
    return min_max(c, e.floats(), e.source(1), e.source(2), signs);
  });
}

// Results that binary32 would flush are zero in f16 too.
void lower_half_approximation(Context& c) {
  set_elements(c, [&](const Element& e) { return approximate(Floats(c, {.ftz = true}), c.opcode(), e.source(1)); });
}

}  // namespace softwarp::lower
