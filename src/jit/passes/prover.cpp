#include "jit/passes/prover.hpp"

#include <algorithm>
#include <ranges>
#include <span>

#include "jit/passes/in_lane.hpp"

namespace softwarp::jit {

using namespace ir;
using Proof = Prover::Proof;

namespace {

Value with_outcome(Builder& b, Value predicate, bool outcome) { return outcome ? predicate : b.bit_not(predicate); }

// Worth a test only if most warps pass it.
Proof prove_table(Builder& b, size_t index, bool outcome) {
  Table proof = b.function().tables[index];
  size_t proven = 0;
  for (size_t first = 0; first < proof.entries.size(); first += kWarpSize) {
    const std::span warp = std::span(proof.entries).subspan(first, kWarpSize);
    const bool agrees = std::ranges::count(warp, uint64_t{outcome}) == kWarpSize;
    std::ranges::fill(warp, agrees);
    proven += agrees ? kWarpSize : 0;
  }
  if (2 * proven < proof.entries.size()) return std::nullopt;
  return b.emit(Op::Table, Type::B1, {}, b.function().add_table(std::move(proof)));
}

}  // namespace

Prover::Prover(const Function& function, const Analysis& analysis) : analysis_(analysis), parts_(function) {
  for (const Block& block : function.blocks) {
    for (const Inst& inst : block.insts) {
      if (inst.op == Op::Table) tables_[inst.result()] = inst.attribute.bits();
    }
  }
}

Proof Prover::prove(Builder& b, Value predicate, bool outcome, unsigned depth) const {
  if (analysis_.is_uniform(predicate)) return with_outcome(b, predicate, outcome);
  if (const auto table = tables_.find(predicate); table != tables_.end()) return prove_table(b, table->second, outcome);
  const auto [op, x, y] = parts_.of(predicate);
  if (is_order(op)) return prove_order(b, op, x, y, outcome);
  if (!depth) return std::nullopt;
  if (op == Op::Xor && b.function().equals(y, 1)) return prove(b, x, !outcome, depth - 1);
  if (op != Op::And && op != Op::Or) return std::nullopt;
  const Proof first = prove(b, x, outcome, depth - 1);
  const Proof second = prove(b, y, outcome, depth - 1);
  const bool needs_both = outcome == (op == Op::And);
  if (first && second) return needs_both ? b.bit_and(*first, *second) : b.bit_or(*first, *second);
  return needs_both ? std::nullopt : first ? first : second;
}

// If lanes differ by known amounts and none wraps, then the least or the greatest decides for all.
Proof Prover::prove_order(Builder& b, Op op, Value x, Value y, bool outcome) const {
  constexpr int64_t kMaxDistance = 1 << 30;
  const bool left_varies = !analysis_.is_uniform(x);
  const Value varying = left_varies ? x : y;
  const Shape* shape = analysis_.shape(varying);
  if (!analysis_.is_uniform(left_varies ? y : x) || !shape || shape->group_count() > 1 || !shape->extensions.empty() ||
      width(b.type(x)) < 32) {
    return std::nullopt;
  }
  const auto lanes = std::views::iota(0U, kWarpSize);
  const auto [low, high] = std::ranges::minmax(lanes, {}, [&](unsigned lane) { return shape->distance(lane); });
  if (shape->distance(low) < -kMaxDistance || shape->distance(high) > kMaxDistance) return std::nullopt;
  const Value least = in_lane(b, varying, b.u32(low));
  const Value greatest = b.add(least, shape->distance(high) - shape->distance(low));
  const Value none_wraps = b.op(op == Op::LtS || op == Op::LeS ? Op::LeS : Op::LeU, {least, greatest});
  const Value deciding = left_varies == outcome ? greatest : least;
  return b.bit_and(none_wraps,
                   with_outcome(b, b.op(op, {left_varies ? deciding : x, left_varies ? y : deciding}), outcome));
}

}  // namespace softwarp::jit
