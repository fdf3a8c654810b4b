#include "jit/passes/quotients.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "jit/passes/in_lane.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

constexpr int64_t kMaxDistance = 1 << 16;

struct Extremes {
  unsigned low_lane;
  unsigned high_lane;
  uint64_t span;
};

Extremes extremes_of(const Shape& shape) {
  const auto [low, high] =
      std::ranges::minmax(std::views::iota(0U, kWarpSize), {}, [&](unsigned lane) { return shape.distance(lane); });
  return {low, high, uint64_t(shape.distance(high)) - uint64_t(shape.distance(low))};
}

}  // namespace

bool Quotients::is_spread(Value value) const {
  const Shape* shape = analysis_.shape(value);
  return shape && !shape->is_uniform() && shape->group_count() == 1 && shape->extensions.empty() &&
         width(function_.type(value)) >= 32 && extremes_of(*shape).span <= kMaxDistance;
}

// Each of these forms only rises or only falls with an index that is not negative.
std::optional<Quotients::Product> Quotients::product_behind(Value value) const {
  const auto [op, x, y] = parts_.of(value);
  if (op == Op::Add) {
    for (const auto& [high, index] : {std::pair(x, y), std::pair(y, x)}) {
      const Op inner = parts_.of(high).op;
      const std::optional<Product> product =
          inner == Op::MulHiS || inner == Op::MulHiU ? product_behind(high) : std::nullopt;
      if (product && product->index == index) return Product{index, product->factor, product->dropped_bits, true};
    }
  }
  if (op == Op::MulHiS || op == Op::MulHiU) {
    for (const auto& [index, factor] : {std::pair(x, y), std::pair(y, x)}) {
      if (is_spread(index) && analysis_.is_uniform(factor))
        return Product{index, factor, width(function_.type(index)), false};
    }
  }
  const auto narrow = parts_.of(x);
  if (op == Op::Mul && narrow.op == Op::ZExt && function_.type(narrow.a) == Type::B32 && is_spread(narrow.a) &&
      function_.is_constant(y) && function_.bits(y) <= UINT32_MAX) {
    return Product{narrow.a, y, 0, false};
  }
  return std::nullopt;
}

std::optional<Value> Quotients::dividend(const Inst& inst) const {
  const bool divides = has(inst.op, kDivides);
  if (!divides && inst.op != Op::ShrU && inst.op != Op::ShrS) return std::nullopt;
  if (!analysis_.is_uniform(inst.args[1]) || analysis_.is_uniform(inst.result())) return std::nullopt;
  if (divides) return is_spread(inst.args[0]) ? std::optional(inst.args[0]) : std::nullopt;
  const std::optional<Product> product = product_behind(inst.args[0]);
  return product ? std::optional(product->index) : std::nullopt;
}

bool Quotients::is_promising(const Inst& inst) const {
  const std::optional<Value> index = dividend(inst);
  if (!index) return false;
  if (!function_.is_constant(inst.args[1])) return true;
  // At least three warps in four should lie within one quotient.
  const double least_divisor = 4.0 * double(extremes_of(*analysis_.shape(*index)).span);
  const uint64_t operand = function_.bits(inst.args[1]);
  if (has(inst.op, kDivides)) return double(operand) >= least_divisor;
  const Product product = product_behind(inst.args[0]).value();
  if (!function_.is_constant(product.factor) || operand + 1 >= width(function_.type(inst.result()))) return false;
  return std::ldexp(1.0, int(product.dropped_bits + operand)) >= least_divisor * double(function_.bits(product.factor));
}

Quotients::Guess Quotients::guess(Builder& b, const Inst& inst) const {
  const Value index = dividend(inst).value();
  const auto [low_lane, high_lane, span] = extremes_of(*analysis_.shape(index));
  const Value least = in_lane(b, index, b.u32(low_lane));
  const Value none_is_negative = b.le_u(least, all_ones(b.type(index)) / 2 - span);
  if (!has(inst.op, kDivides)) {
    const Value first = in_lane(b, inst.result(), b.u32(low_lane));
    const Value last = in_lane(b, inst.result(), b.u32(high_lane));
    return {b.bit_and(none_is_negative, b.eq(first, last)), first};
  }
  const Value divisor = inst.args[1];
  const Value quotient = b.op(Op::DivU, {least, divisor});
  const Value taken = b.mul(quotient, divisor);
  const Value fits = b.lt_s(b.add(b.sub(least, taken), span), divisor);
  const bool wants_quotient = inst.op == Op::DivS || inst.op == Op::DivU;
  return {b.bit_and(none_is_negative, fits), wants_quotient ? quotient : b.sub(index, taken)};
}

}  // namespace softwarp::jit
