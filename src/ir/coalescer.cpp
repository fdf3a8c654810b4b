#include "ir/coalescer.hpp"

#include <algorithm>

#include "ir/liveness.hpp"

namespace softwarp::ir {

Coalescer::Coalescer(const Function& function)
    : function_(function), definitions_(definitions(function)), live_in_(live_in_values(function)) {
  while (leaders_.size() < function.value_count()) leaders_.push_back(Value(leaders_.size()));
}

// Whether `a` is still needed just after `b` is made.
bool Coalescer::outlasts(Value a, Value b) const {
  const auto is_live_in = [&](BlockId id) { return std::binary_search(live_in_[id].begin(), live_in_[id].end(), a); };
  const auto is_among = [&](const std::vector<Value>& list) {
    return std::find(list.begin(), list.end(), a) != list.end();
  };
  const auto [id, maker] = definitions_[b];
  const Definition own = definitions_[a];
  if (own.block == id ? own.inst > maker : !is_live_in(id)) return false;
  if (own.block == id && own.inst == maker) return true;
  const Block& block = function_.blocks[id];
  return std::any_of(block.edges.begin(), block.edges.end(),
                     [&](const Edge& e) { return is_live_in(e.to) || is_among(e.args); }) ||
         std::any_of(maker ? maker + 1 : block.insts.data(), &block.terminator() + 1,
                     [&](const Inst& i) { return is_among(i.args); });
}

std::vector<Value> Coalescer::members(Value value) const {
  return is_alone(value) ? std::vector{value} : members_.at(leader(value));
}

void Coalescer::try_join(Value a, Value b) {
  constexpr size_t kMaxPairs = 256;
  if (leader(a) == leader(b)) return;
  std::vector<Value> kept = members(a);
  const std::vector<Value> added = members(b);
  if (kept.size() * added.size() > kMaxPairs) return;
  for (const Value x : kept) {
    if (std::any_of(added.begin(), added.end(), [&](Value y) { return outlasts(x, y) || outlasts(y, x); })) return;
  }
  members_.erase(leader(b));
  for (const Value value : added) leaders_[kept.emplace_back(value)] = leader(a);
  members_[leader(a)] = std::move(kept);
}

}  // namespace softwarp::ir
