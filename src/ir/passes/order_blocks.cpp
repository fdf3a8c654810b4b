#include <algorithm>

#include "ir/builder.hpp"
#include "ir/cfg.hpp"
#include "ir/passes/passes.hpp"

namespace softwarp::ir {
namespace {

using EdgeRef = std::pair<BlockId, size_t>;

// Leads the edges, which share a target, through one new block.
void funnel(Function& function, const std::vector<EdgeRef>& refs) {
  const BlockId middle = function.new_block();
  const auto edge = [&](EdgeRef ref) -> Edge& { return function.blocks[ref.first].edges[ref.second]; };
  Edge onward = edge(refs[0]);
  std::vector<size_t> differing;
  for (size_t i = 0; i < onward.args.size(); ++i) {
    if (std::all_of(refs.begin(), refs.end(), [&](EdgeRef ref) { return edge(ref).args[i] == onward.args[i]; }))
      continue;
    differing.push_back(i);
    onward.args[i] = function.blocks[middle].params.emplace_back(function.new_value(function.type(onward.args[i])));
  }
  for (const EdgeRef& ref : refs) {
    Edge shortened{middle};
    for (const size_t i : differing) shortened.args.push_back(edge(ref).args[i]);
    edge(ref) = std::move(shortened);
  }
  Builder builder(function, middle);
  builder.set_site(function.blocks[refs[0].first].terminator().site);
  builder.jump(onward.to, std::move(onward.args));
}

// Gives each loop one way in and one Jump back. In a reducible graph, back edges are those against reverse postorder.
void shape_loops(Function& function) {
  std::vector<std::vector<EdgeRef>> forward(function.blocks.size());
  std::vector<std::vector<EdgeRef>> backward(function.blocks.size());
  std::vector<bool> seen(function.blocks.size());
  for (const BlockId block : reverse_postorder(function)) {
    seen[block] = true;
    const std::vector<Edge>& edges = function.blocks[block].edges;
    for (size_t i = 0; i < edges.size(); ++i)
      (seen[edges[i].to] ? backward : forward)[edges[i].to].emplace_back(block, i);
  }
  for (size_t header = 0; header < backward.size(); ++header) {
    const std::vector<EdgeRef>& back = backward[header];
    if (back.empty()) continue;
    if (back.size() > 1 || function.blocks[back[0].first].terminator().op != Op::Jump) funnel(function, back);
    if (forward[header].size() > 1) funnel(function, forward[header]);
  }
}

// For each block the header of the innermost loop around it, not counting a loop that it heads; else the entry.
std::vector<BlockId> enclosing_loops(const std::vector<BlockId>& order, const std::vector<BlockId>& latches,
                                     const std::vector<std::vector<BlockId>>& preds) {
  std::vector<BlockId> enclosing(preds.size(), block_id(0));
  for (auto header = order.rbegin(); header != order.rend(); ++header) {
    if (latches[*header] == kNoBlock) continue;
    for (std::vector<BlockId> pending{latches[*header]}; !pending.empty();) {
      BlockId block = pending.back();
      pending.pop_back();
      while (enclosing[block] != 0) block = enclosing[block];
      if (block == *header) continue;
      enclosing[block] = *header;
      pending.insert(pending.end(), preds[block].begin(), preds[block].end());
    }
  }
  return enclosing;
}

}  // namespace

void order_blocks(Function& function) {
  remove_unreachable_blocks(function);
  shape_loops(function);
  const size_t count = function.blocks.size();
  const std::vector<BlockId> rpo = reverse_postorder(function);
  std::vector<BlockId> latches(count, kNoBlock);
  std::vector<uint32_t> unplaced_preds(count);
  std::vector<bool> seen(count);
  for (const BlockId block : rpo) {
    seen[block] = true;
    for (const Edge& edge : function.blocks[block].edges) {
      if (seen[edge.to]) latches[edge.to] = block;
      unplaced_preds[edge.to] += !seen[edge.to];
    }
  }
  const std::vector<BlockId> enclosing = enclosing_loops(rpo, latches, predecessors(function));

  // Depth first, so that the arms of a branch stay whole, and never leaving a loop until all of it is placed.
  std::vector<std::vector<BlockId>> ready(count);
  std::vector<BlockId> order;
  std::vector<BlockId> open{block_id(0)};
  ready[0] = open;
  while (!open.empty()) {
    std::vector<BlockId>& candidates = ready[open.back()];
    if (candidates.empty()) {
      open.pop_back();
      continue;
    }
    const BlockId block = order.emplace_back(candidates.back());
    candidates.pop_back();
    if (latches[block] != kNoBlock) open.push_back(block);
    std::vector<BlockId> next;
    for (const Edge& edge : function.blocks[block].edges) {
      if (latches[edge.to] != block && --unplaced_preds[edge.to] == 0) next.push_back(edge.to);
    }
    std::sort(next.rbegin(), next.rend());
    for (const BlockId each : next) ready[enclosing[each]].push_back(each);
  }
  renumber_blocks(function, order);
}

}  // namespace softwarp::ir
