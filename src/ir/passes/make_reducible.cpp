#include <algorithm>

#include "ir/builder.hpp"
#include "ir/cfg.hpp"
#include "ir/passes/passes.hpp"

namespace softwarp::ir {
namespace {

using Region = std::vector<BlockId>;

bool is_reducible(const Function& function) {
  const Dominators dominators(function);
  std::vector<bool> seen(function.blocks.size());
  for (const BlockId block : reverse_postorder(function)) {
    seen[block] = true;
    for (const Edge& edge : function.blocks[block].edges) {
      if (seen[edge.to] && !dominators.dominates(edge.to, block)) return false;
    }
  }
  return true;
}

// The strongly connected parts of a region that have several blocks, by Tarjan's algorithm.
std::vector<Region> cycles_in(const Function& function, const Region& region) {
  constexpr uint32_t kClosed = UINT32_MAX;
  std::unordered_map<BlockId, uint32_t> low;
  for (const BlockId block : region) low[block] = 0;
  struct Visit {
    BlockId block;
    uint32_t depth;
    size_t next_edge;
  };
  std::vector<Region> cycles;
  std::vector<Visit> path;
  Region open;
  const auto enter = [&](BlockId block) {
    open.push_back(block);
    path.push_back({block, low[block] = open.size(), 0});
  };
  for (const BlockId root : region) {
    if (!low[root]) enter(root);
    while (!path.empty()) {
      Visit& visit = path.back();
      const std::vector<Edge>& edges = function.blocks[visit.block].edges;
      if (visit.next_edge < edges.size()) {
        const auto target = low.find(edges[visit.next_edge].to);
        if (target != low.end() && !target->second) {
          enter(target->first);
          continue;
        }
        if (target != low.end()) low[visit.block] = std::min(low[visit.block], target->second);
        ++visit.next_edge;
        continue;
      }
      if (low[visit.block] == visit.depth) {
        Region cycle(open.begin() + visit.depth - 1, open.end());
        open.resize(visit.depth - 1);
        for (const BlockId block : cycle) low[block] = kClosed;
        if (cycle.size() > 1) cycles.push_back(std::move(cycle));
      }
      path.pop_back();
    }
  }
  return cycles;
}

// Sends every edge to one of the entries through a dispatch, which becomes the cycle's header.
void merge_entries(Function& function, const Region& entries, std::vector<std::vector<BlockId>>& preds) {
  const Variable choice = function.new_variable(Type::B32);
  const BlockId header = function.new_block();
  Builder builder(function);
  for (size_t i = 0; i < entries.size(); ++i) {
    for (const BlockId pred : preds[entries[i]]) {
      builder.move_to(function.new_block());
      builder.write(choice, builder.u32(i));
      builder.jump(header);
      std::vector<Edge>& edges = function.blocks[pred].edges;
      std::find_if(edges.begin(), edges.end(), [&](const Edge& e) { return e.to == entries[i]; })->to = builder.block();
    }
  }
  builder.move_to(header);
  builder.dispatch(choice, entries);
  preds = predecessors(function);
}

}  // namespace

void make_reducible(Function& function) {
  if (is_reducible(function)) return;
  auto preds = predecessors(function);
  std::vector<Region> regions{reverse_postorder(function)};
  while (!regions.empty()) {
    const Region region = std::move(regions.back());
    regions.pop_back();
    for (Region& cycle : cycles_in(function, region)) {
      std::sort(cycle.begin(), cycle.end());
      const auto is_outside = [&](BlockId block) { return !std::binary_search(cycle.begin(), cycle.end(), block); };
      Region entries;
      for (const BlockId block : cycle) {
        if (std::any_of(preds[block].begin(), preds[block].end(), is_outside)) entries.push_back(block);
      }
      if (entries.size() > 1) merge_entries(function, entries, preds);
      std::erase_if(cycle, [&](BlockId block) { return std::binary_search(entries.begin(), entries.end(), block); });
      regions.push_back(std::move(cycle));
    }
  }
}

}  // namespace softwarp::ir
