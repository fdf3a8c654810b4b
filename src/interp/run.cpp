// Lanes run the earliest block at which any of them wait, so they merge wherever their paths do.
#include <algorithm>

#include "exec/faults.hpp"
#include "exec/observer.hpp"
#include "exec/scheduler.hpp"
#include "interp/program.hpp"

namespace softwarp::interp {
namespace {

using exec::Mask;

// Latest block first.
class Waiting {
 public:
  struct Group {
    ir::BlockId block;
    Mask lanes;
  };

  bool empty() const { return !count_; }
  Group take() { return groups_[--count_]; }
  void add(ir::BlockId block, Mask lanes) {
    size_t at = count_;
    while (at && groups_[at - 1].block < block) --at;
    if (at && groups_[at - 1].block == block) {
      groups_[at - 1].lanes |= lanes;
      return;
    }
    for (size_t i = count_++; i > at; --i) groups_[i] = groups_[i - 1];
    groups_[at] = {block, lanes};
  }

 private:
  Group groups_[ir::kWarpSize];
  size_t count_ = 0;
};

inline void perform(Machine& m, const Step& step) {
  if (step.handler) return step.handler(m, step);
  step.function(m.at(step.places[0]), m.at(step.places[1]), m.at(step.places[2]), m.at(step.places[3]));
}

void perform_observed(Machine& m, const Step& step) {
  if (!step.inst) return perform(m, step);
  constexpr size_t kMaxOperands = 64;
  void* operands[kMaxOperands];
  const size_t args = step.inst->args.size();
  for (size_t i = 0; i < args + step.inst->result_count; ++i) operands[i] = m.arg(step, i);
  const exec::Step event{m.warp, m.lanes, *step.inst, {operands, args}, {operands + args, step.inst->result_count}};
  exec::Observer& observer = *m.warp.block->observer;
  m.allowed = observer.before(event);
  if (step.handler || step.function) perform(m, step);
  observer.after(event);
}

template <bool is_observed>
void run_lanes(Machine& m, ir::BlockId start) {
  exec::Block& state = *m.warp.block;
  Waiting waiting;
  waiting.add(start, m.lanes);
  while (!waiting.empty()) {
    const auto [id, lanes] = waiting.take();
    const BlockSteps& block = m.program.blocks[id];
    m.lanes = lanes;
    for (const Step& step : block.steps) is_observed ? perform_observed(m, step) : perform(m, step);
    if (is_observed) perform_observed(m, block.terminator);

    const auto leave = [&, id = id](size_t index, Mask leaving) {
      if (!leaving) return;
      const Exit& exit = block.exits[index];
      m.lanes = leaving;
      if (is_observed) state.observer->edge_taken(m.warp, leaving, m.program.function.blocks[id].edges[index]);
      for (const Step& move : exit.moves) move.handler(m, move);
      waiting.add(exit.to, leaving);
    };
    const ir::Inst& last = *block.terminator.inst;
    const Mask chosen = last.args.empty() ? lanes : lanes & *m.at<Mask>(block.terminator.places[1]);
    switch (last.op) {
      case ir::Op::Jump:
        if (state.stop->load(std::memory_order_relaxed) && block.exits[0].to <= id) {
          state.site = last.site;
          throw exec::fault(Failure::Timeout);
        }
        leave(0, lanes);
        break;
      case ir::Op::Branch:
        leave(0, chosen);
        leave(1, lanes & ~chosen);
        break;
      case ir::Op::Suspend: state.scheduler->park(m.warp, lanes, block.point); break;
      default: m.warp.live &= ~chosen; leave(0, lanes & ~chosen);
    }
  }
}

}  // namespace

void Program::run(exec::Warp& warp, Mask lanes, uint32_t point) const {
  auto* pool = reinterpret_cast<std::byte*>(const_cast<exec::Lanes*>(constants.data()));
  const auto less = [](std::byte* area, Area number) { return reinterpret_cast<std::byte*>(uintptr_t(area) - number); };
  Machine machine{
      *this, warp, lanes, exec::kAllLanes, {warp.block->scratch, less(warp.frame, kFrame), less(pool, kConstants)}};
  (warp.block->observer ? run_lanes<true> : run_lanes<false>)(machine, resumptions[point]);
}

}  // namespace softwarp::interp
