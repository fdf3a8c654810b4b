// By Cytron and others' iterated dominance frontiers, pruned by liveness.
#include "ir/cfg.hpp"
#include "ir/liveness.hpp"
#include "ir/passes/passes.hpp"

namespace softwarp::ir {
namespace {

std::vector<std::vector<BlockId>> dominance_frontiers(const Function& function, const Dominators& dominators) {
  std::vector<std::vector<BlockId>> frontiers(function.blocks.size());
  const auto preds = predecessors(function);
  for (size_t b = 0; b < preds.size(); ++b) {
    for (BlockId runner : preds[b]) {
      for (; runner != dominators.parent(block_id(b)); runner = dominators.parent(runner)) {
        if (!frontiers[runner].empty() && frontiers[runner].back() == b) break;
        frontiers[runner].push_back(block_id(b));
      }
    }
  }
  return frontiers;
}

// For each block, the variables that become its parameters.
std::vector<std::vector<Variable>> place_parameters(const Function& function, const Dominators& dominators,
                                                    const std::vector<std::vector<BlockId>>& forced) {
  const auto frontiers = dominance_frontiers(function, dominators);
  const std::vector<VariableUses> uses = variable_uses(function);
  std::vector<std::vector<Variable>> placed(function.blocks.size());
  LiveRanges live(function);
  for (auto variable = Variable(0); variable < uses.size(); variable = Variable(variable + 1)) {
    const auto& [writers, readers] = uses[variable];
    bool is_settled = forced.empty() && writers.size() == 1;
    for (size_t i = 0; is_settled && i < readers.size(); ++i) {
      is_settled = readers[i] != writers[0] && dominators.dominates(writers[0], readers[i]);
    }
    if (is_settled || readers.empty()) continue;
    live.find(uses[variable]);
    std::vector<BlockId> pending = writers;
    const auto place = [&](BlockId block) {
      if (!live.contains(block) || (!placed[block].empty() && placed[block].back() == variable)) return;
      placed[block].push_back(variable);
      pending.push_back(block);
    };
    if (!forced.empty()) {
      for (const BlockId block : forced[variable]) place(block);
    }
    while (!pending.empty()) {
      const BlockId block = pending.back();
      pending.pop_back();
      for (const BlockId join : frontiers[block]) place(join);
    }
  }
  return placed;
}

}  // namespace

void build_ssa(Function& function, const std::vector<std::vector<BlockId>>& forced) {
  const Dominators dominators(function);
  const auto placed = place_parameters(function, dominators, forced);
  std::vector<Value> current;
  for (const Type type : function.variables) current.push_back(function.constant(type, 0));
  std::vector<std::pair<Variable, Value>> undo;
  const auto assign = [&](Variable variable, Value value) {
    undo.emplace_back(variable, current[variable]);
    current[variable] = value;
  };

  Replacements reads;
  std::vector<std::pair<BlockId, size_t>> pending{{block_id(0), 0}};
  while (!pending.empty()) {
    const auto [id, depth] = pending.back();
    pending.pop_back();
    for (; undo.size() > depth; undo.pop_back()) current[undo.back().first] = undo.back().second;
    Block& block = function.blocks[id];
    for (const Variable variable : placed[id]) {
      assign(variable, block.params.emplace_back(function.new_value(function.variables[variable])));
    }
    for (const Inst& inst : block.insts) {
      if (inst.op == Op::Read) reads.set(inst.result(), current[inst.attribute.bits()]);
      if (inst.op == Op::Write) assign(inst.attribute.as<Variable>(), inst.args[0]);
    }
    std::erase_if(block.insts, [](const Inst& inst) { return inst.op == Op::Read || inst.op == Op::Write; });
    for (Edge& edge : block.edges) {
      for (const Variable variable : placed[edge.to]) edge.args.push_back(current[variable]);
    }
    for (const BlockId child : dominators.children(id)) pending.emplace_back(child, undo.size());
  }
  reads.apply(function);
  function.variables.clear();
}

}  // namespace softwarp::ir
