// Hands what happens in a launch to each of the checkers.
#include "check/checker.hpp"

#include <algorithm>

#include "check/async/async_checker.hpp"
#include "check/bounds.hpp"
#include "check/convergence.hpp"
#include "check/races.hpp"
#include "check/undefined.hpp"
#include "ir/routines.hpp"

namespace softwarp::check {
namespace {

using exec::Step;
using interp::MemoryAccess;
using ir::Op;
using ir::Space;

class Checker final : public exec::Observer {
 public:
  Checker(const Subject& subject, Reporter& reporter)
      : subject_(subject),
        reporter_(reporter),
        bounds_(subject, reporter),
        races_(subject, reporter),
        undefined_(subject.function, reporter),
        convergence_(subject, reporter) {}

  void block_started(exec::Block& block) override {
    BlockState& state = state_of(block);
    state.races.start(block);
    state.undefined.start(subject_.function, block);
    state.convergence.start(block);
    ++resident_blocks_;
  }

  exec::AsyncObserver* async_observer() override { return &async_; }

  void block_ended(exec::Block& block) override {
    async_.block_ended(block);
    if (--resident_blocks_ == 0) wants_arithmetic = false;
  }

  Mask before(const Step& step) override {
    BlockState& block = state_of(*step.warp.block);
    WarpTaints& taints = block.undefined.warps[step.warp.index];
    if (!taints.is_clean()) taints.propagate(step);
    Mask allowed = step.lanes;
    switch (step.inst.op) {
      case Op::Load:
      case Op::Store:
      case Op::Atomic: allowed = access(block, step); break;
      case Op::Fence:
        block.races.ordering.fence(step.warp.index, step.lanes, step.inst.attribute.as<ir::Access>().scope);
        break;
      case Op::Note:
        if (step.inst.attribute.as<ir::NoteKind>() != ir::NoteKind::Instruction) block.races.track_copies(step);
        break;
      case Op::Present: convergence_.check_mask(step); break;
      case Op::Permute: taints.shuffle(step); break;
      case Op::Post:
        if (step.inst.attribute.bits() == 1) taints.post(step);
        break;
      case Op::Collect: taints.collect(step); break;
      case Op::Suspend: Convergence::note_suspension(block.convergence, step); break;
      case Op::Routine: note_stop(step); break;
      case Op::Trap: note_stop(step); [[fallthrough]];
      case Op::Branch:
      case Op::ExitIf: undefined_.require(block.undefined, step, 0, step.lanes, "Branch on it"); break;
      default: break;
    }
    wants_arithmetic |= !taints.is_clean();
    return allowed;
  }

  void after(const Step& step) override {
    if (step.inst.op == Op::Routine) {
      const ir::RoutineId routine = step.inst.attribute.as<ir::RoutineUse>().id;
      if (routine == ir::RoutineId::HeapFree) {
        stop_.reset();
        bounds_.forget();
        undefined_.forget();
      }
    } else if (step.inst.op == Op::Present && step.inst.attribute.as<ir::Collective>() == ir::Collective::Meet) {
      const auto* members = static_cast<const Mask*>(step.args[0]);
      for (Mask left = step.lanes & *static_cast<const Mask*>(step.results[0]); left;) {
        const Mask party = members[std::countr_zero(left)] | (left & -left);
        state_of(*step.warp.block).races.ordering.sync_warp(step.warp.index, party);
        left &= ~party;
      }
    }
  }

  void edge_taken(exec::Warp& warp, Mask lanes, const ir::Edge& edge) override {
    if (wants_arithmetic) state_of(*warp.block).undefined.warps[warp.index].pass_arguments(lanes, edge);
  }

  void lanes_met(exec::Warp& warp, Mask lanes, ir::Collective collective, bool forced) override {
    BlockState& block = state_of(*warp.block);
    const Mask members = warp.mailbox[0].b32[std::countr_zero(lanes)];
    if (forced) convergence_.report_absent_lanes(block.convergence, warp, lanes);
    if (collective == ir::Collective::Meet) block.races.ordering.sync_warp(warp.index, lanes | (members & ~warp.live));
    if (collective == ir::Collective::Shuffle) block.undefined.warps[warp.index].answer_shuffle(warp, lanes);
  }

  void barrier_reached(exec::Warp& warp, Mask lanes, unsigned barrier, ir::BarrierMode mode, uint32_t site) override {
    BlockState& block = state_of(*warp.block);
    const bool waits = mode.kind != ir::BarrierKind::Arrive;
    if (waits) last_wait_ = {Kind::Deadlock, "Barrier reached", thread_of(warp, std::countr_zero(lanes)), site};
    if (!waits) block.races.ordering.arrive(barrier, warp.index, lanes);
    Convergence::note_arrival(block.convergence, warp, lanes, barrier, mode.aligned && waits);
  }

  void barrier_opened(exec::Block& block, unsigned barrier, uint32_t threads, std::span<const Mask> waiting) override {
    BlockState& state = state_of(block);
    convergence_.check_barrier(state.convergence, block, barrier, threads == 0);
    Ordering& ordering = state.races.ordering;
    const auto all_wait = [&](const exec::Warp& warp) { return waiting[warp.index] == warp.live; };
    if (threads == 0 && std::all_of(block.warps, block.warps + block.warp_count, all_wait))
      return ordering.sync_block();
    for (unsigned w = 0; w < waiting.size(); ++w) {
      if (waiting[w]) ordering.arrive(barrier, w, waiting[w] == block.warps[w].live ? ordering.threads(w) : waiting[w]);
    }
    ordering.open(barrier, waiting);
  }

  // For an error that has ended the launch.
  void report_end(const Error& error) {
    if (error.failure() < Failure::IllegalAddress) return;
    const bool is_stuck = error.failure() == Failure::Deadlock;
    if (is_stuck && async_.has_explained_deadlock()) return;
    const std::optional<Stop> stop = is_stuck ? last_wait_ : stop_;
    const Kind kind = stop ? stop->kind : error.failure() == Failure::Timeout ? Kind::Deadlock : Kind::Fault;
    reporter_.add(kind, 0, 0, [&] {
      Finding finding(kind, is_stuck ? "no thread of the block can go on" : "the kernel was stopped", {}, error.what());
      if (stop) finding.events.push_back(reporter_.event(stop->what, stop->thread, stop->site));
      return finding;
    });
  }

 private:
  // A place at which the launch may end.
  struct Stop {
    Kind kind;
    const char* what;
    Thread thread;
    uint32_t site;
  };
  struct BlockState {
    Races::BlockState races;
    Undefined::BlockState undefined;
    Convergence::BlockState convergence;
  };

  BlockState& state_of(const exec::Block& block) {
    if (&block != current_.first) current_ = {&block, &blocks_[&block]};
    return *current_.second;
  }

  // For a Trap or a Routine.
  void note_stop(const Step& step) {
    const auto note = [&](Kind kind, const char* what) {
      if (const Mask lanes = interp::taking_part(step))
        stop_ = {kind, what, thread_of(step.warp, std::countr_zero(lanes)), step.inst.site};
    };
    if (step.inst.op == Op::Trap) return note(Kind::Fault, "Stopped");
    const ir::RoutineId routine = step.inst.attribute.as<ir::RoutineUse>().id;
    if (routine == ir::RoutineId::SetRegisters || routine == ir::RoutineId::ClusterWait) {
      if (const Mask lanes = interp::taking_part(step))
        last_wait_ = {Kind::Deadlock, "Wait begun", thread_of(step.warp, std::countr_zero(lanes)), step.inst.site};
    }
    if (routine == ir::RoutineId::FailAssertion) note(Kind::Fault, "Assertion failed");
    if (routine == ir::RoutineId::HeapFree) note(Kind::InvalidFree, "Free among the lanes led");
  }

  Mask access(BlockState& block, const Step& step) {
    Mask allowed = step.lanes;
    undefined_.require(block.undefined, step, 0, step.lanes, "Branch on it");
    undefined_.require(block.undefined, step, 1, interp::taking_part(step), "Used in an address");
    interp::for_each_space(step, [&](MemoryAccess& access) {
      const Space space = access.mode.space;
      if (access.mode.internal && space != Space::Local) return;
      if (!access.mode.internal) allowed &= ~bounds_.refuse(access);
      access.lanes &= allowed;
      if (space == Space::Const || space == Space::Param) return;
      BlockState& owner = access.owner == step.warp.block ? block : state_of(*access.owner);
      undefined_.access(block.undefined, owner.undefined, access);
      if (space == Space::Local) return;
      races_.access(block.races, owner.races, access);
      async_.access(access);
      Convergence::note_access(block.convergence, access);
    });
    return allowed;
  }

  const Subject& subject_;
  Reporter& reporter_;
  Bounds bounds_;
  Races races_;
  Undefined undefined_;
  Convergence convergence_;
  AsyncChecker async_{subject_, reporter_, [this](const exec::Block& block) {
                        return BlockView{&state_of(block).races, &state_of(block).undefined};
                      }};
  std::unordered_map<const exec::Block*, BlockState> blocks_;
  std::pair<const exec::Block*, BlockState*> current_;
  unsigned resident_blocks_ = 0;
  std::optional<Stop> last_wait_;
  std::optional<Stop> stop_;
};

}  // namespace

void check_launch(const Subject& subject, const std::function<void(exec::Observer&)>& run) {
  mark_launch();
  Reporter reporter(subject);
  Checker checker(subject, reporter);
  checker.wants_arithmetic = false;
  try {
    run(checker);
  } catch (const Error& error) {
    checker.report_end(error);
    reporter.publish_all();
    throw;
  }
  reporter.publish_all();
}

}  // namespace softwarp::check
