// Lanes run the earliest block at which any of them wait, so they merge wherever their paths do.
#include <algorithm>
#include <utility>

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

[[gnu::noinline]] void perform_observed(Activation& m, const MicroOp& uop) {
  if (!uop.inst) return m.perform(uop);
  void* operands[ir::kMaxOperands + ir::kMaxResults];
  const size_t args = uop.inst->args.size();
  for (size_t i = 0; i < args + uop.inst->result_count; ++i) operands[i] = m.arg(uop, i);
  const exec::Step event{m.warp, m.lanes, *uop.inst, {operands, args}, {operands + args, uop.inst->result_count}};
  exec::Observer& observer = *m.warp.block->observer;
  m.allowed = observer.before(event);
  if (uop.handler || uop.function) m.perform(uop);
  observer.after(event);
}

[[noreturn, gnu::noinline]] void give_up(exec::Block& block, const ir::Inst& at) {
  block.site = at.site;
  throw exec::fault(Failure::Timeout);
}

void count_jump(exec::Heartbeat* heartbeat) {
  if (heartbeat && --heartbeat->countdown == 0) heartbeat->beat();
}

// Returns the terminator.
template <bool is_observed>
const MicroOp* run_uops(Activation& m, const MicroOp* uop) {
  if (!is_observed) return m.program.chain(m, uop);
  // An observer starts to want arithmetic only at a micro-op that it sees, where the chain has stopped.
  for (;; ++uop) {
    if (uop->is_arithmetic && !m.warp.block->observer->wants_arithmetic) uop = m.program.chain(m, uop);
    if (uop->fast_op == FastOp::End) return uop;
    perform_observed(m, *uop);
  }
}

// The exit that all of a warp's live lanes take, unless they part, stop or suspend.
const Exit* common_exit(const Activation& m, const Sequence& block, const MicroOp& terminator) {
  if (block.if_set == block.if_clear) return block.if_set;
  const Mask chosen = m.lanes & *m.at<Mask>(terminator.places[1]);
  if (chosen == m.lanes) return block.if_set;
  return chosen ? nullptr : block.if_clear;
}

template <bool is_observed>
void run_lanes(Activation& m, ir::BlockId start) {
  exec::Block& state = *m.warp.block;
  Waiting waiting;
  for (Waiting::Group next{start, m.lanes}; next.lanes || !waiting.empty();) {
    const auto [first, lanes] = next.lanes ? next : waiting.take();
    next = {};
    const bool is_whole = !is_observed && lanes == m.warp.live;
    const Sequence* block = is_whole ? &m.program.blocks[first].for_all : &m.program.blocks[first].for_some;
    const MicroOp* uop = block->uops.data();
    m.lanes = lanes;
    for (;;) {
      uop = run_uops<is_observed>(m, uop);
      const Exit* exit = is_whole ? common_exit(m, *block, *uop) : nullptr;
      if (!exit || state.stop->load(std::memory_order_relaxed)) break;
      count_jump(state.heartbeat);
      for (const MicroOp& move : exit->moves) move.handler(m, move);
      block = exit->for_all;
      uop = exit->first_uop;
    }
    count_jump(state.heartbeat);
    const ir::BlockId id = block->block;
    const ir::Inst& last = *uop->inst;
    if (is_observed) perform_observed(m, *uop);

    const auto leave = [&, lanes = lanes](size_t index, Mask leaving) __attribute__((always_inline)) {
      if (!leaving) return;
      const Exit& exit = block->exits[index];
      if (state.stop->load(std::memory_order_relaxed) && exit.to <= id) give_up(state, last);
      m.lanes = leaving;
      if (is_observed) state.observer->edge_taken(m.warp, leaving, m.program.function.blocks[id].edges[index]);
      for (const MicroOp& move : exit.moves) move.handler(m, move);
      if (leaving == lanes && waiting.empty()) {
        next = {exit.to, leaving};
      } else {
        waiting.add(exit.to, leaving);
      }
    };
    const Mask chosen = last.args.empty() ? lanes : lanes & *m.at<Mask>(uop->places[1]);
    if (last.op == ir::Op::Exit || last.op == ir::Op::ExitIf) {
      m.warp.live &= ~chosen;
      leave(0, lanes & ~chosen);
    } else if (last.op == ir::Op::Suspend) {
      state.scheduler->park(m.warp, lanes, m.program.blocks[id].point);
    } else {
      leave(0, chosen);
      leave(1, lanes & ~chosen);
    }
  }
}

}  // namespace

void Program::run(exec::Warp& warp, Mask lanes, uint32_t point) const {
  auto* pool = reinterpret_cast<std::byte*>(const_cast<exec::Lanes*>(constants.data()));
  const auto less = [](std::byte* area, Area number) { return reinterpret_cast<std::byte*>(uintptr_t(area) - number); };
  Activation activation{*this,
                        warp,
                        lanes,
                        exec::kAllLanes,
                        {warp.block->scratch, less(warp.frame, kFrame), less(pool, kConstants)},
                        warp.block->observer != nullptr};
  (warp.block->observer ? run_lanes<true> : run_lanes<false>)(activation, resumptions[point]);
}

}  // namespace softwarp::interp
