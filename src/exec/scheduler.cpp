#include "exec/scheduler.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "exec/cluster.hpp"
#include "exec/collectives.hpp"
#include "exec/observer.hpp"
#include "support/shuffle.hpp"

namespace softwarp::exec {

using ir::Collective;
using Kind = ir::Wait::Kind;

namespace {

// For a whole warp, these two become vector code.
uint32_t count_votes(const uint32_t* votes, Mask lanes) {
  if (lanes == kAllLanes) return std::accumulate(votes, votes + kWarpSize, 0U);
  uint32_t count = 0;
  for (const unsigned lane : LanesOf(lanes)) count += votes[lane];
  return count;
}

void give_answer(uint32_t* answers, Mask lanes, uint32_t answer) {
  if (lanes == kAllLanes) {
    std::fill_n(answers, kWarpSize, answer);
    return;
  }
  for (const unsigned lane : LanesOf(lanes)) answers[lane] = answer;
}

const char* describe_doing(Kind kind, std::string_view opcode) {
  switch (kind) {
    case Kind::Poll:
    case Kind::PollInBlock: return "poll in the loop";
    case Kind::Phase:
      if (opcode.starts_with("barrier.cluster")) return "wait at the cluster's barrier";
      if (opcode.starts_with("setmaxnreg")) return "wait for registers";
      return opcode.starts_with("wgmma") ? "wait for their warpgroup" : "wait for the mbarrier";
    case Kind::Turn: return "are ready to go on";
    case Kind::Warp: return "wait for others of their warp";
    case Kind::Block: return "wait at the barrier";
  }
  return "";
}

}  // namespace

void Scheduler::start(Block& block, const Code& code, std::optional<uint64_t> seed) {
  block_ = &block;
  code_ = &code;
  seed_ = seed;
  for (const unsigned number : LanesOf(std::exchange(busy_barriers_, 0))) barriers_[number] = {};
  for (const unsigned w : LanesOf(std::exchange(used_warps_, 0))) {
    WarpState& state = warps_[w];
    state.at_sync = state.at_barrier = state.at_phase = state.at_turn = state.resting = 0;
    for (Strand& strand : state.strands) strand.lanes = 0;
  }
  live_warps_ = block.warp_count;
  unusual_wait_ = nullptr;
  is_new_ = code.has_rounds && !seed;
  for (Warp& warp : warps()) {
    warp.point = is_new_ ? 0 : kNoPoint;
    if (is_new_) continue;
    used_warps_ |= 1U << warp.index;
    std::vector<Strand>& strands = warps_[warp.index].strands;
    strands.resize(1);
    strands[0].point = 0;
    strands[0].lanes = warp.live;
  }
}

Scheduler::Outcome Scheduler::run() {
  has_polled_ = has_polled_outside_ = false;
  while (live_warps_ && !has_polled_) {
    if (is_new_ || release_to_rounds()) {
      is_new_ = false;
      run_rounds();
    } else if (!run_round() && !end_turns()) {
      return Outcome::Blocked;
    }
  }
  if (!live_warps_) return Outcome::Finished;
  end_turns();
  return has_polled_outside_ ? Outcome::Polling : Outcome::Busy;
}

// Possible if each live warp is one strand that is ready, and no warp has arrived at the barrier that rounds stand for.
bool Scheduler::release_to_rounds() {
  if (!code_->has_rounds || seed_ || barriers_[0].warps_come) return false;
  std::array<Strand*, kMaxWarps> whole;
  for (const Warp& warp : warps()) {
    if (!warp.live) continue;
    WarpState& state = warps_[warp.index];
    if (state.blocked() || barriers_[0].gathering[warp.index]) return false;
    const auto strand = std::ranges::find(state.strands, warp.live, &Strand::lanes);
    if (strand == state.strands.end()) return false;
    whole[warp.index] = &*strand;
  }
  for (Warp& warp : warps()) {
    if (!warp.live) continue;
    Strand& strand = *whole[warp.index];
    restore_scalars(warp, strand);
    warp.point = strand.point;
    strand.lanes = 0;
  }
  return true;
}

// If all live warps stand whole at a barrier that counts, opens it with no need to park them.
bool Scheduler::answer_standing_warps() {
  uint32_t votes = 0;
  for (const Warp& warp : warps()) {
    if (!warp.live) continue;
    if (warp.point == kNoPoint || !code_->points[warp.point].counts_block()) return false;
    votes += count_votes(warp.mailbox[2].b32, warp.live);
  }
  for (Warp& warp : warps()) give_answer(warp.answer.b32, warp.live, votes);
  return true;
}

void Scheduler::run_rounds() {
  do {
    block_->needs_scheduler = false;
    code_->run_rounds(*block_);
  } while (block_->needs_scheduler && answer_standing_warps());
  block_->following = 0;
  if (!block_->needs_scheduler) {
    live_warps_ = 0;
    return;
  }
  live_warps_ = std::ranges::count_if(warps(), [](const Warp& warp) { return warp.live != 0; });
  for (Warp& warp : warps()) {
    park_if_standing(warp);
    if (warps_[warp.index].at_sync) meet(warp, false);
    for (const unsigned number : LanesOf(busy_barriers_)) settle(number, warp);
  }
}

// Warps leave a barrier together, so the round ends when one opens for them all. Says whether any lanes ran.
bool Scheduler::run_round() {
  std::array<uint8_t, kMaxWarps> all;
  const std::span order(all.data(), block_->warp_count);
  std::iota(order.begin(), order.end(), 0);
  if (seed_) {
    shuffle(order, *seed_);
    block_->cluster->async().tick();
  }
  has_opened_for_all_ = false;
  bool any_ran = false;
  for (size_t i = 0; i < order.size() && !has_opened_for_all_; ++i) any_ran |= run_warp(block_->warps[order[i]]);
  return any_ran;
}

bool Scheduler::run_warp(Warp& warp) {
  WarpState& state = warps_[warp.index];
  bool ran = false;
  state.resting = 0;
  state.see_phases(block_->phases);
  // By index, since parking adds strands.
  for (size_t i = 0; i < state.strands.size() && !has_opened_for_all_; ++i) {
    Strand& strand = state.strands[i];
    const Mask lanes = strand.lanes & ~(state.blocked() | state.resting);
    if (!lanes) continue;
    const WaitPoint& point = code_->points[strand.point];
    block_->running = &warp;
    if (point.wait.collective == Collective::Align && lanes != warp.live) {
      block_->site = point.site;
      fail(Failure::IllegalInstruction, "the threads of a warp don't run this .aligned instruction together");
    }
    restore_scalars(warp, strand);
    strand.lanes &= ~lanes;
    const Mask was_live = warp.live;
    code_->run(warp, lanes, strand.point);
    ran = true;

    park_if_standing(warp);
    if (state.at_sync) meet(warp, false);
    if (warp.live == was_live) continue;
    live_warps_ -= !warp.live;
    for (const unsigned number : LanesOf(busy_barriers_)) settle(number, warp);
  }
  return ran;
}

void Scheduler::restore_scalars(Warp& warp, const Strand& strand) const {
  const std::vector<uint32_t>& offsets = code_->points[strand.point].scalars;
  for (size_t s = 0; s < offsets.size(); ++s) std::memcpy(warp.frame + offsets[s], &strand.scalars[s], 8);
}

void Scheduler::park_if_standing(Warp& warp) {
  if (warp.point != kNoPoint) park(warp, warp.live, std::exchange(warp.point, kNoPoint));
}

bool Scheduler::end_turns() {
  Mask any = 0;
  for (const Warp& warp : warps()) any |= std::exchange(warps_[warp.index].at_turn, 0);
  return any;
}

void Scheduler::park(Warp& warp, Mask lanes, uint32_t index) {
  WarpState& state = warps_[warp.index];
  const WaitPoint& point = code_->points[index];
  if (code_->has_rounds && !block_->needs_scheduler) unusual_wait_ = &point;
  block_->needs_scheduler = true;
  used_warps_ |= 1U << warp.index;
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
    case Kind::Poll: has_polled_outside_ = true; [[fallthrough]];
    case Kind::PollInBlock:
      state.resting |= lanes;
      has_polled_ = true;
      break;
    case Kind::Phase:
      state.see_phases(block_->phases);
      state.at_phase |= lanes;
      break;
    case Kind::Turn: state.at_turn |= lanes; break;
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
    } else if (ir::gives_value(kind)) {
      combine(kind, party, members, warp.mailbox[1].b64, warp.answer.b32);
    }
    state.at_sync &= ~party;
    if (block_->observer) block_->observer->lanes_met(warp, party, kind, forced);
  }
}

bool Scheduler::force_meetings() {
  bool any = false;
  for (Warp& warp : warps()) {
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
      barrier.votes += count_votes(warp.mailbox[2].b32, party);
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
  has_opened_for_all_ |= !barrier.threads;
  for (Warp& warp : warps()) {
    const Mask lanes = std::exchange(barrier.counted[warp.index], 0);
    barrier.waiting[warp.index] &= ~lanes;
    warps_[warp.index].at_barrier &= ~lanes;
    if (barrier.gives_votes) give_answer(warp.answer.b32, lanes, barrier.votes);
  }
  barrier.warps_come = barrier.votes = 0;
  barrier.gives_votes = false;
}

std::string Scheduler::describe_waits(const ir::Unit& unit) const {
  std::map<uint32_t, std::vector<unsigned>> threads_at;
  for (const Warp& warp : warps()) {
    const auto add = [&](uint32_t point, Mask lanes) {
      for (const unsigned lane : LanesOf(lanes)) threads_at[point].push_back(warp.index * kWarpSize + lane);
    };
    // Code that never suspends does not keep the points.
    if (warp.point != kNoPoint && code_->points.size() > 1) add(warp.point, warp.live);
    for (const Strand& strand : warps_[warp.index].strands) add(strand.point, strand.lanes);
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
    const char* doing = describe_doing(point.wait.kind, unit.strings[unit.sites[point.site].opcode]);
    text += index ? fmt::format(" {} at {}", doing, unit.describe(point.site)) : " have not started";
  }
  return text;
}

}  // namespace softwarp::exec
