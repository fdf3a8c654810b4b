#include "debug/inspector.hpp"

#include <algorithm>
#include <utility>

#include "debug/annotate.hpp"
#include "debug/answers.hpp"
#include "interp/memory_access.hpp"
#include "ir/routines.hpp"

namespace softwarp::debug {
namespace {

using exec::kWarpSize;
using exec::LanesOf;
using exec::Mask;
using ir::Op;
using Kind = Event::Kind;

// A block that was interrupted in compiled code runs again for this long, which most reach their hang within.
constexpr uint64_t kInstructionsBeforeHang = 1 << 20;

bool starts_instruction(const ir::Inst& inst) {
  return inst.op == Op::Note && inst.attribute.as<ir::NoteKind>() == ir::NoteKind::Instruction;
}

bool is_routine(const ir::Inst& inst, ir::RoutineId id) {
  return inst.op == Op::Routine && inst.attribute.as<ir::RoutineUse>().id == id;
}

Thread first_of(const exec::Warp& warp) { return {triple(warp.block->index), warp.index * kWarpSize}; }

Space space_of(ir::Space space) {
  if (space == ir::Space::Shared) return Space::Shared;
  return space == ir::Space::Local ? Space::Local : Space::Generic;
}

// A generic address in a window is that of the space.
Place narrowed(Place place, const exec::Block& block) {
  if (place.space != Space::Generic) return place;
  if (place.address - ir::kLocalWindow < ir::kWindowBytes) return {Space::Local, place.address - ir::kLocalWindow};
  const uint64_t offset = place.address - uint64_t(block.shared);
  return offset < block.shared_bytes ? Place{Space::Shared, offset} : place;
}

}  // namespace

Inspector::Inspector(Agent& agent, const Subject& subject, Event launched, Orders orders, std::optional<Replay> replay)
    : agent_(agent),
      subject_(subject),
      launched_(std::move(launched)),
      replay_(std::move(replay)),
      is_prologue_(find_prologues(subject.unit)),
      threads_(subject) {
  obey(std::move(orders));
}

void Inspector::attend(exec::Block& prototype) {
  if (other_audience_) other_audience_->attend(prototype);
  other_ = prototype.observer;
  prototype.observer = this;
  if (replay_) prototype.probes = this;
}

void Inspector::obey(Orders orders) {
  std::vector<int> ids;
  for (const Breakpoint& breakpoint : orders.breakpoints) ids.push_back(breakpoint.id);
  if (!marks_ || ids != marked_) marks_.emplace(subject_.unit, orders.breakpoints);
  marked_ = std::move(ids);
  watchpoints_ = std::move(orders.watchpoints);
  if (orders.motion == Motion::Keep) return;
  stepper_.reset();
  if (orders.motion == Motion::Continue || !threads_.is_live(orders.thread)) return;
  stepper_.emplace(orders, threads_.frames(threads_.resident_of(orders.thread).threads[orders.thread.index]));
}

void Inspector::stop(Event event) {
  event.kernel = launched_.kernel;
  event.launch = launched_.launch;
  event.grid = launched_.grid;
  event.block_size = launched_.block_size;
  event.located = marks_->located();
  obey(agent_.converse(
      event, [&](const Request& request) { return answer(request, subject_, threads_, running_, running_lanes_); }));
}

void Inspector::block_started(exec::Block& block) {
  threads_.add(block);
  if (other_) other_->block_started(block);
}

void Inspector::block_ended(exec::Block& block) {
  if (other_) other_->block_ended(block);
  threads_.remove(block);
  running_ = nullptr;
}

bool Inspector::finishes_step(const exec::Step& step) {
  const Thread first = first_of(step.warp);
  const Thread stepping = stepper_->thread();
  const unsigned lane = stepping.index - first.index;
  if (stepping.block == first.block && lane < kWarpSize && step.lanes >> lane & 1) {
    const auto frame = stepper_->stop_at(threads_.frames(threads_.of(step.warp)[lane]), is_prologue_[step.inst.site]);
    if (frame) stop({.kind = Kind::Stepped, .first = first, .lanes = 1U << lane, .frame = *frame});
    return frame.has_value();
  }
  if (threads_.is_live(stepping)) return false;
  stop({.kind = Kind::Stepped, .message = "The thread has exited.", .first = first, .lanes = step.lanes});
  return true;
}

void Inspector::start_instruction(const exec::Step& step) {
  const uint32_t site = step.inst.site;
  const Thread first = first_of(step.warp);
  ThreadState* const threads = threads_.of(step.warp);
  running_ = &step.warp;
  running_lanes_ = step.lanes;
  suspect_.lanes = suspect_.bytes = 0;
  Event hit{.kind = Kind::Breakpoint, .first = first};
  for (const unsigned lane : LanesOf(step.lanes)) {
    CallFrame& activation = threads[lane].stack.back();
    const uint32_t before = activation.latest_with_line ? activation.latest_with_line : activation.site;
    activation.site = site;
    if (subject_.unit.sites[site].source_line) activation.latest_with_line = site;
    threads[lane].wait.reset();
    for (const int id : marks_->at(site)) {
      if (std::ranges::count(marks_->at(before), id)) continue;
      hit.lanes |= 1U << lane;
      if (!std::ranges::count(hit.ids, id)) hit.ids.push_back(id);
    }
  }
  if (replay_) {
    if (replay_->error.failure() == Failure::Timeout && ++instructions_ > kInstructionsBeforeHang) throw replay_->error;
    return;
  }

  if (stepper_ && finishes_step(step)) return;
  // Other warps must run for one to get past a barrier, and they would all stop where it just has.
  if (hit.lanes && (!stepper_ || (stepper_->thread().block == first.block &&
                                  stepper_->thread().index / kWarpSize == step.warp.index))) {
    stop(std::move(hit));
  } else if (const Mask lanes = interp::taking_part(step); lanes && is_brkpt(subject_.unit, site)) {
    stop({.kind = Kind::Trap, .first = first, .lanes = lanes});
  } else if (agent_.is_poked()) {
    stop({.kind = Kind::Poked, .first = first, .lanes = step.lanes});
  }
}

void Inspector::watch_access(const exec::Step& step) {
  const interp::MemoryAccess access(step);
  suspect_.bytes = access.bytes;
  suspect_.space = space_of(access.mode.space);
  std::ranges::copy(access.addresses, suspect_.addresses);
  if (step.inst.op == Op::Load) return;
  for (const Watchpoint& watchpoint : watchpoints_) {
    const Place watched = narrowed(watchpoint.place, *step.warp.block);
    Mask lanes = 0;
    for (const unsigned lane : LanesOf(access.lanes)) {
      const Place place = narrowed({suspect_.space, access.addresses[lane]}, *step.warp.block);
      const bool overlaps =
          place.address < watched.address + watchpoint.bytes && watched.address < place.address + access.bytes;
      lanes |= Mask{place.space == watched.space && overlaps} << lane;
    }
    // Each lane has local memory of its own.
    for (Mask left = lanes; left;) {
      const Mask together = watched.space == Space::Local ? left & -left : left;
      const auto old_value = read_memory(step.warp, std::countr_zero(together), watched, watchpoint.bytes);
      if (old_value) changes_.push_back({watchpoint, together, *old_value});
      left &= ~together;
    }
  }
}

Mask Inspector::before(const exec::Step& step) {
  const ir::Inst& inst = step.inst;
  other_saw_step_ = false;
  if (threads_.record(step)) return step.lanes;
  if (starts_instruction(inst)) start_instruction(step);
  if (ir::has(inst.op, ir::kPredicated)) {
    suspect_.lanes = interp::taking_part(step);
    suspect_.bytes = 0;
  }
  if (interp::is_access(inst)) watch_access(step);
  if (inst.op == Op::Suspend) threads_.set_wait(step.warp, step.lanes, inst.attribute.as<ir::Wait>().kind);
  if (replay_) {
    // The first run has printed these.
    if (is_routine(inst, ir::RoutineId::Printf)) return 0;
    if (is_routine(inst, ir::RoutineId::FailAssertion) && suspect_.lanes) throw replay_->error;
  }
  other_saw_step_ = other_ && (other_->wants_arithmetic || !(ir::is_pure(inst.op) || starts_instruction(inst)));
  return other_saw_step_ ? other_->before(step) : step.lanes;
}

void Inspector::after(const exec::Step& step) {
  if (other_saw_step_) other_->after(step);
  if (changes_.empty()) return;
  for (const auto& [watchpoint, lanes, old_value] : std::exchange(changes_, {})) {
    if (read_memory(step.warp, std::countr_zero(lanes), watchpoint.place, watchpoint.bytes) == old_value) continue;
    stop({.kind = Kind::Watchpoint,
          .first = first_of(step.warp),
          .lanes = lanes,
          .ids = {watchpoint.id},
          .old_value = old_value});
  }
}

void Inspector::edge_taken(exec::Warp& warp, Mask lanes, const ir::Edge& edge) {
  if (other_) other_->edge_taken(warp, lanes, edge);
}

void Inspector::lanes_met(exec::Warp& warp, Mask lanes, ir::Collective kind, bool forced) {
  if (other_) other_->lanes_met(warp, lanes, kind, forced);
  threads_.set_wait(warp, lanes, std::nullopt);
}

void Inspector::barrier_reached(exec::Warp& warp, Mask lanes, unsigned barrier, ir::BarrierMode mode, uint32_t site) {
  if (other_) other_->barrier_reached(warp, lanes, barrier, mode, site);
}

void Inspector::barrier_opened(exec::Block& block, unsigned barrier, uint32_t threads, std::span<const Mask> lanes) {
  if (other_) other_->barrier_opened(block, barrier, threads, lanes);
  for (size_t warp = 0; warp < lanes.size(); ++warp) threads_.set_wait(block.warps[warp], lanes[warp], std::nullopt);
}

void Inspector::stop_at_finding(const std::string& text, std::optional<Thread> thread) {
  if (has_stopped_at_fault_) return;
  Event event{.kind = Kind::Finding, .message = text};
  if (thread && threads_.is_live(*thread)) {
    event.first = {thread->block, thread->index - thread->index % kWarpSize};
    event.lanes = 1U << thread->index % kWarpSize;
  } else if (running_) {
    event.first = first_of(*running_);
    event.lanes = running_lanes_;
  }
  stop(std::move(event));
}

Mask Inspector::guilty_lanes() const {
  Mask guilty = 0;
  for (const unsigned lane : LanesOf(suspect_.bytes ? suspect_.lanes : 0)) {
    const Place place{suspect_.space, suspect_.addresses[lane]};
    guilty |= Mask{place.address % suspect_.bytes || !read_memory(*running_, lane, place, suspect_.bytes)} << lane;
  }
  if (guilty) return guilty;
  return suspect_.lanes ? suspect_.lanes : running_lanes_;
}

void Inspector::launch_failed(const Error& error, const exec::Block*) {
  has_stopped_at_fault_ = true;
  Event event{.kind = Kind::Fault, .message = replay_ ? replay_->error.what() : error.what()};
  if (replay_) event.message += "\nThe kernel ran compiled, so what follows comes from running this block again.";
  if (running_) {
    event.first = first_of(*running_);
    event.lanes = guilty_lanes();
  }
  if (error.failure() == Failure::Deadlock) running_ = nullptr;
  stop(std::move(event));
}

}  // namespace softwarp::debug
