#include "exec/scheduler.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "exec/collectives.hpp"
#include "exec/observer.hpp"
#include "support/shuffle.hpp"

namespace softwarp::exec {

using ir::Collective;
using Kind = ir::Wait::Kind;

void Scheduler::start(Block& block, const Code& code, std::optional<uint64_t> seed) {
  block_ = &block;
  code_ = &code;
  seed_ = seed;
  for (const unsigned number : LanesOf(std::exchange(busy_barriers_, 0))) barriers_[number] = {};
  live_warps_ = block.warp_count;
  for (unsigned w = 0; w < block.warp_count; ++w) {
    WarpState& state = warps_[w];
    state.at_sync = state.at_barrier = state.resting = 0;
    state.strands.resize(1);
    state.strands[0].point = 0;
    state.strands[0].lanes = block.warps[w].live;
  }
}

Scheduler::Outcome Scheduler::run() {
  std::array<uint8_t, kMaxWarps> all;
  const std::span order(all.data(), block_->warp_count);
  std::iota(order.begin(), order.end(), 0);
  for (has_yielded_ = false; live_warps_ && !has_yielded_;) {
    if (seed_) shuffle(order, *seed_);
    bool any_ran = false;
    for (const unsigned w : order) any_ran |= run_warp(block_->warps[w]);
    if (!any_ran && !force_meetings()) return Outcome::Deadlocked;
  }
  return live_warps_ ? Outcome::Polling : Outcome::Finished;
}

bool Scheduler::run_warp(Warp& warp) {
  WarpState& state = warps_[warp.index];
  bool ran = false;
  state.resting = 0;
  // By index, since parking adds strands.
  for (size_t i = 0; i < state.strands.size(); ++i) {
    Strand& strand = state.strands[i];
    const Mask lanes = strand.lanes & ~(state.at_sync | state.at_barrier | state.resting);
    if (!lanes) continue;
    const WaitPoint& point = code_->points[strand.point];
    block_->running = &warp;
    if (point.wait.collective == Collective::Align && lanes != warp.live) {
      block_->site = point.site;
      fail(Failure::IllegalInstruction, "the threads of a warp don't run this .aligned instruction together");
    }
    for (size_t s = 0; s < point.scalars.size(); ++s) std::memcpy(warp.frame + point.scalars[s], &strand.scalars[s], 8);
    strand.lanes &= ~lanes;
    const Mask was_live = warp.live;
    code_->run(warp, lanes, strand.point);
    ran = true;

    if (state.at_sync) meet(warp, false);
    if (warp.live == was_live) continue;
    live_warps_ -= !warp.live;
    for (const unsigned number : LanesOf(busy_barriers_)) settle(number, warp);
  }
  return ran;
}

void Scheduler::park(Warp& warp, Mask lanes, uint32_t index) {
  WarpState& state = warps_[warp.index];
  const WaitPoint& point = code_->points[index];
  scalars_.resize(point.scalars.size());
  for (size_t s = 0; s < scalars_.size(); ++s) std::memcpy(&scalars_[s], warp.frame + point.scalars[s], 8);
  auto strand = std::find_if(state.strands.begin(), state.strands.end(), [&](const Strand& each) {
    return each.lanes && each.point == index && each.scalars == scalars_;
  });
  if (strand == state.strands.end()) {
    strand = std::find_if(state.strands.begin(), state.strands.end(), [](const Strand& each) { return !each.lanes; });
    if (strand == state.strands.end()) strand = state.strands.emplace(strand);
    strand->point = index;
    strand->scalars.swap(scalars_);
  }
  strand->lanes |= lanes;

  switch (point.wait.kind) {
    case Kind::Poll:
    case Kind::PollInBlock:
    case Kind::Phase:
    case Kind::Turn:
      state.resting |= lanes;
      has_yielded_ = true;
      break;
    case Kind::Warp:
      state.at_sync |= lanes;
      for (const unsigned lane : LanesOf(lanes)) state.collectives[lane] = point.wait.collective;
      break;
    case Kind::Block: arrive(warp, lanes, point); break;
  }
}

// Lanes meet when all of their members wait with the same mask for the same kind of exchange, wherever they are.
void Scheduler::meet(Warp& warp, bool forced) {
  WarpState& state = warps_[warp.index];
  const uint32_t* members = warp.mailbox[0].b32;
  for (Mask left = state.at_sync; left;) {
    const unsigned first = std::countr_zero(left);
    const Collective kind = state.collectives[first];
    Mask party = 0;
    for (const unsigned lane : LanesOf(left)) {
      party |= Mask{members[lane] == members[first] && state.collectives[lane] == kind} << lane;
    }
    left &= ~party;
    if (!forced && members[first] & warp.live & ~party) continue;
    if (kind == Collective::Shuffle) {
      for (const unsigned lane : LanesOf(party)) {
        warp.answer.b32[lane] = uint32_t(warp.mailbox[1].b64[warp.mailbox[2].b32[lane] % kWarpSize]);
      }
    } else if (kind > Collective::Shuffle) {
      combine(kind, party, members, warp.mailbox[1].b64, warp.answer.b32);
    }
    state.at_sync &= ~party;
    if (block_->observer) block_->observer->lanes_met(warp, party, kind, forced);
  }
}

// Many programs name members that never come, and get away with it on a GPU.
bool Scheduler::force_meetings() {
  bool any = false;
  for (Warp& warp : std::span(block_->warps, block_->warp_count)) {
    any |= warps_[warp.index].at_sync != 0;
    meet(warp, true);
  }
  return any;
}

void Scheduler::arrive(Warp& warp, Mask lanes, const WaitPoint& point) {
  const ir::Wait& wait = point.wait;
  while (lanes) {
    const unsigned first = std::countr_zero(lanes);
    const unsigned number = wait.whole_block ? 0 : warp.mailbox[0].b32[first] % kBarriers;
    Mask party = lanes;
    if (!wait.whole_block) {
      for (const unsigned lane : LanesOf(lanes)) party ^= Mask{warp.mailbox[0].b32[lane] % kBarriers != number} << lane;
    }
    lanes &= ~party;

    Barrier& barrier = barriers_[number];
    busy_barriers_ |= 1U << number;
    barrier.threads = wait.whole_block ? 0 : warp.mailbox[1].b32[first];
    barrier.gathering[warp.index] |= party;
    if (wait.barrier.kind != ir::BarrierKind::Arrive) {
      barrier.waiting[warp.index] |= party;
      warps_[warp.index].at_barrier |= party;
    }
    if (wait.barrier.kind == ir::BarrierKind::Count) {
      barrier.gives_votes = true;
      for (const unsigned lane : LanesOf(party)) barrier.votes += warp.mailbox[2].b32[lane];
    }
    if (block_->observer) block_->observer->barrier_reached(warp, party, number, wait.barrier, point.site);
    settle(number, warp);
  }
}

// As on a GPU, a barrier counts whole warps, and threads that have exited hold nobody up.
void Scheduler::settle(unsigned number, const Warp& warp) {
  Barrier& barrier = barriers_[number];
  Mask& gathering = barrier.gathering[warp.index];
  if (gathering && !(warp.live & ~gathering)) {
    gathering = 0;
    barrier.counted[warp.index] = barrier.waiting[warp.index];
    ++barrier.warps_come;
  }
  if (!barrier.warps_come) return;
  if (barrier.threads && barrier.warps_come * kWarpSize >= barrier.threads) return open(number);
  if (barrier.warps_come < live_warps_) return;
  for (unsigned w = 0; w < block_->warp_count; ++w) {
    if (block_->warps[w].live & ~barrier.counted[w]) return;
  }
  open(number);
}

void Scheduler::open(unsigned number) {
  Barrier& barrier = barriers_[number];
  if (block_->observer)
    block_->observer->barrier_opened(*block_, number, barrier.threads, {barrier.counted.data(), block_->warp_count});
  for (unsigned w = 0; w < block_->warp_count; ++w) {
    const Mask lanes = std::exchange(barrier.counted[w], 0);
    barrier.waiting[w] &= ~lanes;
    warps_[w].at_barrier &= ~lanes;
    for (const unsigned lane : LanesOf(barrier.gives_votes ? lanes : 0))
      block_->warps[w].answer.b32[lane] = barrier.votes;
  }
  barrier.warps_come = barrier.votes = 0;
  barrier.gives_votes = false;
}

std::string Scheduler::describe_waits(const DescribeSite& describe) const {
  std::map<uint32_t, std::vector<unsigned>> threads_at;
  for (unsigned w = 0; w < block_->warp_count; ++w) {
    for (const Strand& strand : warps_[w].strands) {
      for (const unsigned lane : LanesOf(strand.lanes)) threads_at[strand.point].push_back(w * kWarpSize + lane);
    }
  }
  std::string text;
  for (auto& [index, threads] : threads_at) {
    std::sort(threads.begin(), threads.end());
    const char* separator = "\n  threads ";
    for (size_t first = 0, last = 0; first < threads.size(); first = ++last) {
      while (last + 1 < threads.size() && threads[last + 1] == threads[last] + 1) ++last;
      text += std::exchange(separator, ", ") + std::to_string(threads[first]);
      if (last > first) text += "-" + std::to_string(threads[last]);
    }
    const WaitPoint& point = code_->points[index];
    constexpr const char* kDoings[] = {
        "poll in the loop",   "poll in the loop", "wait for the mbarrier", "stand", "wait for others of their warp",
        "wait at the barrier"};
    text +=
        index ? fmt::format(" {} at {}", kDoings[size_t(point.wait.kind)], describe(point.site)) : " have not started";
  }
  return text;
}

}  // namespace softwarp::exec
