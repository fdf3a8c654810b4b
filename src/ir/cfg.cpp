#include "ir/cfg.hpp"

#include <algorithm>
#include <utility>

namespace softwarp::ir {

std::vector<std::vector<BlockId>> predecessors(const Function& function) {
  std::vector<std::vector<BlockId>> result(function.blocks.size());
  for (size_t b = 0; b < function.blocks.size(); ++b) {
    for (const Edge& edge : function.blocks[b].edges) result[edge.to].push_back(block_id(b));
  }
  return result;
}

std::vector<BlockId> reverse_postorder(const Function& function) {
  std::vector<BlockId> order;
  std::vector<bool> seen(function.blocks.size());
  std::vector<std::pair<BlockId, size_t>> path{{block_id(0), 0}};
  seen[0] = true;
  while (!path.empty()) {
    auto& [block, next] = path.back();
    const std::vector<Edge>& edges = function.blocks[block].edges;
    if (next == edges.size()) {
      order.push_back(block);
      path.pop_back();
    } else if (const BlockId to = edges[next++].to; !seen[to]) {
      seen[to] = true;
      path.emplace_back(to, 0);
    }
  }
  std::reverse(order.begin(), order.end());
  return order;
}

// By Cooper, Harvey and Kennedy's "A Simple, Fast Dominance Algorithm".
Dominators::Dominators(const Function& function)
    : parent_(function.blocks.size(), kNoBlock),
      children_(parent_.size()),
      enter_(parent_.size(), UINT32_MAX),
      size_(parent_.size()) {
  const std::vector<BlockId> order = reverse_postorder(function);
  const auto preds = predecessors(function);
  std::vector<uint32_t> rank(parent_.size());
  for (size_t i = 0; i < order.size(); ++i) rank[order[i]] = i;
  // Blocks below the common dominator so far, so that one with thousands of predecessors climbs the tree only once.
  std::vector<size_t> climbed_for(parent_.size());
  size_t search = 0;

  parent_[0] = block_id(0);
  for (bool changed = true; changed;) {
    changed = false;
    for (const BlockId block : std::span(order).subspan(1)) {
      BlockId common = kNoBlock;
      ++search;
      for (BlockId pred : preds[block]) {
        if (parent_[pred] == kNoBlock) continue;
        if (common == kNoBlock) common = pred;
        while (pred != common && climbed_for[pred] != search) {
          BlockId& later = rank[pred] > rank[common] ? pred : common;
          climbed_for[later] = search;
          later = parent_[later];
        }
      }
      changed |= parent_[block] != common;
      parent_[block] = common;
    }
  }

  for (size_t i = order.size(); i-- > 0;) {
    size_[order[i]] += 1;
    if (i) size_[parent_[order[i]]] += size_[order[i]];
  }
  for (const BlockId block : std::span(order).subspan(1)) children_[parent_[block]].push_back(block);
  enter_[0] = 0;
  for (const BlockId block : order) {
    uint32_t next = enter_[block] + 1;
    for (const BlockId child : children_[block]) {
      enter_[child] = next;
      next += size_[child];
    }
  }
}

Loops::Loops(const Function& function) : header_(function.blocks.size(), kNoBlock), outer_(header_), latch_(header_) {
  for (size_t b = 0; b < function.blocks.size(); ++b) {
    for (const Edge& edge : function.blocks[b].edges) {
      if (edge.to <= b) latch_[edge.to] = block_id(b);
    }
  }
  BlockId current = kNoBlock;
  for (size_t b = 0; b < function.blocks.size(); ++b) {
    while (!contains(current, block_id(b))) current = outer_[current];
    if (latch_[b] != kNoBlock) {
      outer_[b] = current;
      current = block_id(b);
    }
    header_[b] = current;
  }
}

std::vector<Definition> definitions(const Function& function) {
  std::vector<Definition> result(function.value_count());
  for (size_t b = 0; b < function.blocks.size(); ++b) {
    for (const Value param : function.blocks[b].params) result[param] = {block_id(b), nullptr};
    for (const Inst& inst : function.blocks[b].insts) {
      for (unsigned i = 0; i < inst.result_count; ++i) result[inst.result(i)] = {block_id(b), &inst};
    }
  }
  return result;
}

std::vector<uint32_t> use_counts(const Function& function) {
  std::vector<uint32_t> counts(function.value_count());
  for (const Block& block : function.blocks) for_each_use(block, [&](Value value) { ++counts[value]; });
  return counts;
}

void Replacements::set(Value old_value, Value new_value) {
  while (map_.size() <= old_value) map_.push_back(Value(map_.size()));
  map_[old_value] = new_value;
}

Value Replacements::resolve(Value value) {
  Value end = value;
  while (end < map_.size() && map_[end] != end) end = map_[end];
  while (value != end) value = std::exchange(map_[value], end);
  return end;
}

void Replacements::apply(Function& function) {
  if (map_.empty()) return;
  for (Block& block : function.blocks) for_each_use(block, [&](Value& value) { value = resolve(value); });
}

void renumber_blocks(Function& function, const std::vector<BlockId>& order) {
  std::vector<BlockId> number(function.blocks.size(), kNoBlock);
  std::vector<Block> blocks;
  blocks.reserve(order.size());
  for (const BlockId block : order) {
    number[block] = block_id(blocks.size());
    blocks.push_back(std::move(function.blocks[block]));
  }
  for (Block& block : blocks) {
    for (Edge& edge : block.edges) edge.to = number[edge.to];
  }
  function.blocks = std::move(blocks);
}

void remove_unreachable_blocks(Function& function) {
  std::vector<BlockId> reachable = reverse_postorder(function);
  if (reachable.size() == function.blocks.size()) return;
  std::sort(reachable.begin(), reachable.end());
  renumber_blocks(function, reachable);
}

}  // namespace softwarp::ir
