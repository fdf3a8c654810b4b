#include <optional>

#include "ir/builder.hpp"
#include "ir/cfg.hpp"
#include "ir/passes/passes.hpp"

namespace softwarp::ir {
namespace {

// Takes the terminator off a block, to write another.
Builder reopen(Function& function, BlockId id) {
  Builder builder(function, id);
  builder.set_site(function.blocks[id].terminator().site);
  function.blocks[id].insts.pop_back();
  function.blocks[id].edges.clear();
  return builder;
}

// A block with arguments to pass on stays where several edges meet: it may be where lanes gather before a loop.
void skip_empty_blocks(Function& function) {
  const auto preds = predecessors(function);
  for (Block& block : function.blocks) {
    if (block.terminator().op == Op::Suspend) continue;  // lanes resume in a block of their own
    for (Edge& edge : block.edges) {
      bool is_only_way = true;
      for (int hops = 0; hops < 16; ++hops) {
        const Block& target = function.blocks[edge.to];
        if (!target.params.empty() || target.insts.size() > 1 || target.terminator().op != Op::Jump) break;
        is_only_way &= preds[edge.to].size() == 1;
        if (!is_only_way && !target.edges[0].args.empty()) break;
        edge = Edge(target.edges[0]);
      }
    }
  }
}

void simplify_terminator(Function& function, BlockId id) {
  const Inst last = function.blocks[id].terminator();
  if (last.op != Op::Branch && last.op != Op::ExitIf) return;
  std::vector<Edge> edges = function.blocks[id].edges;
  const Value condition = last.args[0];
  if (function.is_constant(condition)) {
    Builder builder = reopen(function, id);
    const bool holds = function.bits(condition);
    if (last.op == Op::ExitIf && holds) return builder.effect(Op::Exit, {});
    Edge& taken = holds ? edges.front() : edges.back();
    return builder.jump(taken.to, std::move(taken.args));
  }
  if (last.op == Op::ExitIf) return;

  if (edges[0].to == edges[1].to) {
    Builder builder = reopen(function, id);
    for (size_t i = 0; i < edges[0].args.size(); ++i) {
      edges[0].args[i] = builder.select(condition, edges[0].args[i], edges[1].args[i]);
    }
    return builder.jump(edges[0].to, std::move(edges[0].args));
  }
  for (const size_t side : {0, 1}) {
    const Inst first = function.blocks[edges[side].to].insts[0];
    if (first.op != Op::Exit && !(first.op == Op::Trap && function.equals(first.args[0], 1))) continue;
    Builder builder = reopen(function, id);
    const Value leaves = side ? builder.bit_not(condition) : condition;
    if (first.op == Op::Trap) {
      builder.set_site(first.site);
      builder.effect(Op::Trap, {leaves}, first.attribute);
      builder.effect(Op::Jump, {});
    } else {
      builder.effect(Op::ExitIf, {leaves});
    }
    function.blocks[id].edges = {std::move(edges[1 - side])};
    return;
  }
}

// A parameter is settled if, apart from itself, it only ever receives one value.
bool remove_settled_parameters(Function& function) {
  std::vector<std::vector<const Edge*>> incoming(function.blocks.size());
  for (const Block& block : function.blocks) {
    for (const Edge& edge : block.edges) incoming[edge.to].push_back(&edge);
  }
  Replacements replacements;
  bool any = false;
  for (bool changed = true; changed; any |= changed) {
    changed = false;
    for (size_t b = 1; b < function.blocks.size(); ++b) {
      for (size_t i = 0; i < function.blocks[b].params.size(); ++i) {
        const Value param = function.blocks[b].params[i];
        std::optional<Value> only;
        bool is_settled = replacements.resolve(param) == param;
        for (size_t e = 0; is_settled && e < incoming[b].size(); ++e) {
          const Value arg = replacements.resolve(incoming[b][e]->args[i]);
          if (arg == param) continue;
          is_settled = arg == only.value_or(arg);
          only = arg;
        }
        if (!is_settled || !only) continue;
        replacements.set(param, *only);
        changed = true;
      }
    }
  }
  retain_parameters(function, [&](Value param) { return replacements.resolve(param) == param; });
  replacements.apply(function);
  return any;
}

void merge_blocks(Function& function) {
  const auto preds = predecessors(function);
  for (const BlockId id : reverse_postorder(function)) {
    Block& block = function.blocks[id];
    while (!block.insts.empty() && block.terminator().op == Op::Jump && preds[block.edges[0].to].size() == 1) {
      Block next = std::move(function.blocks[block.edges[0].to]);
      block.insts.pop_back();
      block.insts.insert(block.insts.end(), std::move_iterator(next.insts.begin()),
                         std::move_iterator(next.insts.end()));
      block.edges = std::move(next.edges);
    }
  }
}

}  // namespace

bool simplify_control(Function& function) {
  skip_empty_blocks(function);
  for (size_t b = 0; b < function.blocks.size(); ++b) simplify_terminator(function, block_id(b));
  remove_unreachable_blocks(function);
  const bool settled_parameters = remove_settled_parameters(function);
  merge_blocks(function);
  remove_unreachable_blocks(function);
  return settled_parameters;
}

}  // namespace softwarp::ir
