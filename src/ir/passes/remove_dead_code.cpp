#include "ir/cfg.hpp"
#include "ir/passes/passes.hpp"

namespace softwarp::ir {
namespace {

bool is_needed_for_itself(const Inst& inst, bool keeps_accesses) {
  if (inst.op == Op::Load) {
    const auto access = inst.attribute.as<Access>();
    return access.order != Order::Weak || (keeps_accesses && !access.internal);
  }
  if (inst.op == Op::Routine) return effect(inst.attribute.as<RoutineUse>().id) >= RoutineEffect::Writes;
  if (inst.op == Op::Present) return keeps_accesses;
  return has_side_effects(inst.op);
}

}  // namespace

void remove_dead_code(Function& function, bool keeps_accesses) {
  const std::vector<Definition> defined = definitions(function);
  std::vector<std::vector<const Edge*>> incoming(function.blocks.size());
  std::vector<uint32_t> position(function.value_count());
  std::vector<bool> is_live(function.value_count());
  std::vector<Value> pending;
  const auto mark = [&](Value value) {
    if (!is_live[value] && !function.is_constant(value)) pending.push_back(value);
    is_live[value] = true;
  };
  for (const Block& block : function.blocks) {
    for (size_t i = 0; i < block.params.size(); ++i) position[block.params[i]] = i;
    for (const Edge& edge : block.edges) incoming[edge.to].push_back(&edge);
    for (const Inst& inst : block.insts) {
      if (!is_needed_for_itself(inst, keeps_accesses)) continue;
      for (const Value arg : inst.args) mark(arg);
    }
  }
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (const auto [home, maker] = defined[value]; maker) {
      for (const Value arg : maker->args) mark(arg);
    } else {
      for (const Edge* edge : incoming[home]) mark(edge->args[position[value]]);
    }
  }

  retain_parameters(function, [&](Value param) -> bool { return is_live[param]; });
  for (Block& block : function.blocks) {
    std::erase_if(block.insts, [&](const Inst& inst) {
      for (unsigned i = 0; i < inst.result_count; ++i) {
        if (is_live[inst.result(i)]) return false;
      }
      return !is_needed_for_itself(inst, keeps_accesses);
    });
  }
}

}  // namespace softwarp::ir
