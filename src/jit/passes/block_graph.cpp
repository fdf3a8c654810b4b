#include "jit/passes/block_graph.hpp"

#include <algorithm>

namespace softwarp::jit {

using namespace ir;

bool BlockGraph::can_wait(const Inst& inst) const {
  if (inst.op == Op::LoadLanes) return layout_of(inst).access.order == Order::Weak;
  return inst.op != Op::Collect && !has_side_effects(inst.op);
}

std::optional<int64_t> BlockGraph::step_between_parts(const Inst& access) const {
  const Layout& layout = layout_of(access);
  const unsigned lanes = plan.machine.lanes;
  const int64_t step = layout.offset[lanes] - layout.offset[0];
  for (unsigned lane = lanes; lane < kWarpSize; ++lane) {
    if (layout.group[lane] != layout.group[lane - lanes] || layout.offset[lane] != layout.offset[lane - lanes] + step)
      return std::nullopt;
  }
  return step;
}

bool BlockGraph::repeats(const Inst& inst) const {
  return inst.op == Op::LoadLanes && plan.flow.is_full(block) && plan.is_uniform[inst.args[0]] &&
         !layout_of(inst).index_scale && step_between_parts(inst) == 0;
}

bool BlockGraph::may_loop(const Inst& inst) const {
  if (!is_split(inst)) return false;
  // Making a repeated load twice costs less than passing it into the loop through memory. Four times costs more.
  if (inst.op == Op::LoadLanes) return step_between_parts(inst) && (parts == 2 || !repeats(inst));
  return info(inst.op).effect == Effect::Lanewise;
}

void BlockGraph::add_slice(Nodes pending, std::vector<bool>& is_placed, Nodes& order) const {
  const size_t start = order.size();
  while (!pending.empty()) {
    const Node node = pending.back();
    pending.pop_back();
    if (is_placed[node]) continue;
    is_placed[node] = true;
    order.push_back(node);
    for_each_operand(node, [&](Value value, unsigned part) {
      if (is_local(value)) pending.push_back(node_of(index_of(value), part));
    });
  }
  std::sort(order.begin() + ptrdiff_t(start), order.end());
}

}  // namespace softwarp::jit
