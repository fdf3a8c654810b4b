#include "check/ordering.hpp"

#include <utility>

#include "check/reporter.hpp"

namespace softwarp::check {
namespace {

using exec::LanesOf;

// A block's actors are neighbours, and so share a subtree of a Clock.
uint64_t thread_actor(uint32_t warp, unsigned lane) { return uint64_t{warp} << 7 | lane; }
uint64_t warp_actor(uint32_t warp) { return thread_actor(warp, 32); }
uint64_t block_actor(uint32_t warp) { return thread_actor(warp - warp % exec::kMaxWarps, 64); }

}  // namespace

void Ordering::Knowledge::join(const Knowledge& other) {
  known.join(other.known);
  seen.join(other.seen);
  fenced.narrow.join(other.fenced.narrow);
  fenced.wide.join(other.fenced.wide);
}

void Ordering::start(const exec::Block& block) { start(number_of(block), block.launch->block.volume()); }

void Ordering::start(uint64_t block, unsigned threads) {
  first_warp_ = uint32_t(block * exec::kMaxWarps);
  now_ = 1;
  floor_ = 0;
  common_ = {};
  barriers_ = {};
  warps_.resize((threads + exec::kWarpSize - 1) / exec::kWarpSize);
  for (unsigned w = 0; w < warps_.size(); ++w) {
    forget(warps_[w]);
    warps_[w].threads = exec::kAllLanes;
    warps_[w].floor = 0;
  }
  warps_.back().threads >>= -threads % exec::kWarpSize;
}

void Ordering::forget(WarpState& warp) {
  for (const unsigned lane : LanesOf(std::exchange(warp.informed, 0))) warp.lanes[lane] = {};
}

Mask Ordering::unknown(const Stamp& earlier, Mask lanes, const Clock& clock) {
  if (!lanes || !clock) return lanes;
  if (clock.time_of(block_actor(earlier.warp)) >= earlier.time) return 0;
  if (clock.time_of(warp_actor(earlier.warp)) >= earlier.time) return 0;
  for (const unsigned lane : LanesOf(lanes)) {
    lanes ^= Mask{clock.time_of(thread_actor(earlier.warp, lane)) >= earlier.time} << lane;
  }
  return lanes;
}

Mask Ordering::unaware(unsigned warp, Mask lanes, uint64_t actor, uint32_t time) const {
  if (common_.known.time_of(actor) >= time) return 0;
  const WarpState& state = warps_[warp];
  const Clock* aware = nullptr;
  for (const unsigned lane : LanesOf(lanes & state.informed)) {
    const Clock& known = state.lanes[lane].known;
    if (!(aware && known == *aware) && known.time_of(actor) < time) continue;
    aware = &known;
    lanes ^= Mask{1} << lane;
  }
  return lanes;
}

Ordering::Knowledge Ordering::pooled(unsigned warp, Mask lanes) const {
  Knowledge all;
  for (const unsigned lane : LanesOf(lanes & warps_[warp].informed)) all.join(warps_[warp].lanes[lane]);
  return all;
}

void Ordering::teach(unsigned warp, Mask lanes, const Knowledge& news) {
  if (!news.known && !news.seen && !news.fenced.narrow) return;
  WarpState& state = warps_[warp];
  state.informed |= lanes;
  // Neighbours mostly know the same, and then go on sharing it.
  const auto update = [&](auto field) {
    if (!field(news)) return;
    Clock before;
    Clock after = field(news);
    for (const unsigned lane : LanesOf(lanes)) {
      Clock& own = field(state.lanes[lane]);
      if (own != before) {
        before = own;
        after = own;
        after.join(field(news));
      }
      own = after;
    }
  };
  update([](auto& each) -> auto& { return each.known; });
  update([](auto& each) -> auto& { return each.seen; });
  update([](auto& each) -> auto& { return each.fenced.narrow; });
  update([](auto& each) -> auto& { return each.fenced.wide; });
}

Clock Ordering::progress(unsigned warp, Mask lanes) {
  const WarpState& state = warps_[warp];
  const uint32_t number = first_warp_ + warp;
  const uint32_t time = now_++;
  if (lanes == state.threads) return {warp_actor(number), time};
  Clock clock = state.floor > floor_ ? Clock(warp_actor(number), state.floor) : Clock();
  for (const unsigned lane : LanesOf(lanes)) clock.join({thread_actor(number, lane), time});
  return clock;
}

Clock Ordering::snapshot(unsigned warp, Mask lanes) {
  Clock clock = progress(warp, lanes);
  if (floor_) clock.join({block_actor(first_warp_), floor_});
  clock.join(pooled(warp, lanes).known);
  clock.join(common_.known);
  return clock;
}

Release Ordering::fenced(unsigned warp, Mask lanes) const {
  Release release = common_.fenced;
  for (const unsigned lane : LanesOf(lanes & warps_[warp].informed)) {
    release.narrow.join(warps_[warp].lanes[lane].fenced.narrow);
    release.wide.join(warps_[warp].lanes[lane].fenced.wide);
  }
  return release;
}

void Ordering::sync_warp(unsigned warp, Mask lanes) {
  WarpState& state = warps_[warp];
  lanes &= state.threads;
  Knowledge all = pooled(warp, lanes);
  if (lanes == state.threads) {
    state.floor = now_++;
  } else {
    all.known.join(progress(warp, lanes));
  }
  teach(warp, lanes, all);
}

void Ordering::sync_block() {
  floor_ = now_++;
  for (unsigned w = 0; w < warps_.size(); ++w) {
    common_.join(pooled(w, exec::kAllLanes));
    forget(warps_[w]);
    warps_[w].floor = floor_;
  }
}

void Ordering::arrive(unsigned barrier, unsigned warp, Mask lanes) {
  barriers_[barrier].join(pooled(warp, lanes));
  barriers_[barrier].known.join(progress(warp, lanes));
}

void Ordering::open(unsigned barrier, std::span<const Mask> waiting) {
  const Knowledge all = std::exchange(barriers_[barrier], {});
  for (unsigned w = 0; w < waiting.size(); ++w) teach(w, waiting[w], all);
}

void Ordering::fence(unsigned warp, Mask lanes, ir::Scope scope) {
  Clock clock = snapshot(warp, lanes);
  Clock seen = pooled(warp, lanes).seen;
  seen.join(common_.seen);
  clock.join(seen);
  teach(warp, lanes, {.known = seen, .fenced = {clock, scope == ir::Scope::Block ? Clock() : clock}});
}

}  // namespace softwarp::check
