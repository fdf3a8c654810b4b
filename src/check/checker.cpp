// Hands what happens in a launch to each of the checkers.
#include "check/checker.hpp"

#include <algorithm>

#include "check/async/async_checker.hpp"
#include "check/convergence.hpp"
#include "check/remarks.hpp"
#include "check/stale_tiles.hpp"
#include "check/undefined.hpp"
#include "ir/routines.hpp"

namespace softwarp::check {
namespace {

using exec::Step;
using interp::MemoryAccess;
using ir::Op;
using ir::Space;

class BlockChecker final : public Checker {
 public:
  BlockChecker(LaunchState& launch, GlobalAccesses& globals, Overlay* overlay)
      : launch_(launch),
        subject_(launch.subject),
        reporter_(launch.reporter),
        globals_(globals),
        bounds_(globals.bounds),
        races_(globals.races),
        overlay_(overlay),
        undefined_(subject_.function, reporter_, overlay),
        convergence_(subject_, reporter_),
        stale_tiles_(subject_, reporter_),
        remarks_(subject_, reporter_) {
    wants_arithmetic = false;
  }

  void block_started(exec::Block& block) override {
    BlockState& state = state_of(block);
    state.races.start(block);
    state.undefined.start(subject_.function, block);
    state.convergence.start(block);
    state.remarks = {};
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
      case Op::Fence: fence(block, step); break;
      case Op::Note: take_note(block, step); break;
      case Op::Present: convergence_.check_mask(step); break;
      case Op::Permute: taints.shuffle(step); break;
      case Op::Post:
        if (step.inst.attribute.bits() == 1) taints.post(step);
        break;
      case Op::Collect: taints.collect(step); break;
      case Op::Suspend: Convergence::note_suspension(block.convergence, step); break;
      case Op::Routine: start_routine(block, step); break;
      case Op::Trap: note_stop(step); [[fallthrough]];
      case Op::Branch:
      case Op::ExitIf: undefined_.require(block.undefined, step, 0, step.lanes, "Branch on it"); break;
      default: break;
    }
    wants_arithmetic |= !taints.is_clean();
    has_met_undefined |= !taints.is_clean();
    return allowed;
  }

  void after(const Step& step) override {
    races_.end_step();
    if (overlay_ && step.inst.op == Op::Load) {
      interp::for_each_space(step, [&](const MemoryAccess& access) {
        if (access.mode.space == Space::Global) overlay_->load(subject_.function, access);
      });
    } else if (step.inst.op == Op::Routine) {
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

  bool has_explained_deadlock() const override { return async_.has_explained_deadlock(); }

  std::optional<Stop> stop_for(Failure failure) const override {
    if (failure != Failure::Deadlock) return stop_;
    return resident_blocks_ ? last_wait_ : std::nullopt;
  }

 private:
  struct BlockState {
    Races::BlockState races;
    Undefined::BlockState undefined;
    Convergence::BlockState convergence;
    Remarks::BlockState remarks;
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

  void start_routine(BlockState& block, const Step& step) {
    const ir::RoutineId routine = step.inst.attribute.as<ir::RoutineUse>().id;
    if (routine == ir::RoutineId::Remark) remarks_.take(block.remarks, step);
    if (routine == ir::RoutineId::Undefined) Undefined::start_register(block.undefined, step);
    note_stop(step);
  }

  void fence(BlockState& block, const Step& step) {
    const ir::Scope scope = step.inst.attribute.as<ir::Access>().scope;
    block.races.ordering.fence(step.warp.index, step.lanes, scope);
    if (scope == ir::Scope::System && launch_.activity) launch_.activity->may_signal_host();
  }

  void take_note(BlockState& block, const Step& step) {
    const auto kind = step.inst.attribute.as<ir::NoteKind>();
    if (kind == ir::NoteKind::AsyncCommit || kind == ir::NoteKind::AsyncWait) block.races.track_copies(step);
    if (kind != ir::NoteKind::LocalObject) return;
    std::memcpy(local_array_.addresses, step.args[1], sizeof local_array_.addresses);
    local_array_.bytes = *static_cast<const uint32_t*>(step.args[2]);
  }

  Mask access(BlockState& block, const Step& step) {
    undefined_.require(block.undefined, step, 0, step.lanes, "Branch on it");
    undefined_.require(block.undefined, step, 1, interp::taking_part(step), "Used in an address");
    Mask refused = 0;
    interp::for_each_space(step, [&](MemoryAccess& access) {
      const Mask wanted = access.lanes;
      switch (access.mode.space) {
        case Space::Local: access_local(block, access); break;
        case Space::Shared: access_shared(block, access); break;
        default: access_global(block, access);
      }
      refused |= wanted & ~access.lanes;
    });
    local_array_.bytes = 0;
    return step.lanes & ~refused;
  }

  // These three take the lanes that must not go ahead out of the access.
  void access_local(BlockState& block, MemoryAccess& access) {
    if (local_array_.bytes) access.lanes &= ~bounds_.refuse_outside(access, local_array_.addresses, local_array_.bytes);
    if (!access.mode.internal && access.lanes) access.lanes &= ~bounds_.refuse(access);
    undefined_.access(block.undefined, block.undefined, access, false);
  }

  void access_shared(BlockState& block, MemoryAccess& access) {
    if (access.mode.internal) return;
    access.lanes &= ~bounds_.refuse(access);
    BlockState& owner = access.owner == access.step.warp.block ? block : state_of(*access.owner);
    undefined_.access(block.undefined, owner.undefined, access, false);
    if (block.convergence.short_barrier && access.op() == Op::Load && &owner == &block)
      stale_tiles_.check(block.convergence, block.races, access);
    races_.access(block.races, owner.races, access);
    async_.access(access);
    Convergence::note_access(block.convergence, access);
  }

  void access_global(BlockState& block, MemoryAccess& access) {
    if (access.mode.internal) return;
    Strips strips(access);
    const Bounds::Valid region = globals_.admit(access, strips, overlay_ && access.mode.space == Space::Global);
    if (access.mode.space == Space::Const) globals_.footprint.add(access, strips);
    if (access.mode.space != Space::Global) return;
    undefined_.access(block.undefined, block.undefined, access, strips.highest + access.bytes <= region.written_end);
    async_.access(access);
    Convergence::note_access(block.convergence, access);
    if (access.op() != Op::Load) remarks_.note_store(block.remarks, access);
    if (!overlay_) return globals_.record(block.races, access, strips, region);
    if (access.op() == Op::Store) overlay_->store(subject_.function, access);
    if (access.op() != Op::Load) access.lanes = 0;
  }

  LaunchState& launch_;
  const Subject& subject_;
  Reporter& reporter_;
  GlobalAccesses& globals_;
  Bounds& bounds_;
  Races& races_;
  Overlay* overlay_;
  Undefined undefined_;
  Convergence convergence_;
  AsyncChecker async_{subject_, reporter_, [this](const exec::Block& block) {
                        return BlockView{&state_of(block).races, &state_of(block).undefined};
                      }};
  StaleTiles stale_tiles_;
  Remarks remarks_;
  // The one that the next access is meant for, if it has any bytes.
  struct {
    uint32_t addresses[exec::kWarpSize];
    uint32_t bytes = 0;
  } local_array_;
  std::unordered_map<const exec::Block*, BlockState> blocks_;
  std::pair<const exec::Block*, BlockState*> current_;
  unsigned resident_blocks_ = 0;
  std::optional<Stop> last_wait_;
  std::optional<Stop> stop_;
};

}  // namespace

std::unique_ptr<Checker> make_checker(LaunchState& launch, GlobalAccesses& globals, Overlay* overlay) {
  return std::make_unique<BlockChecker>(launch, globals, overlay);
}

}  // namespace softwarp::check
