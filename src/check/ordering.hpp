// Happens-before, as the threads of one block know it.
//
// Each access is stamped with its block's time, which every synchronisation advances. An earlier access is ordered
// before a thread's if a floor or a clock that the thread knows has reached that stamp:
//
//   time  event                                   effect
//   1     warp 0 stores s[0]                      stamp {warp 0, time 1}
//   1     __syncthreads()                         the block's floor is 1, so all may read s[0]
//   2     lane 0 of warp 0 stores s[1]            stamp {warp 0, lane 0, time 2}: above the floor
//   2     it fences                               its Release has the clock {that thread: 2}
//   3     it sets a flag                          the flag's cell keeps that Release
//   3     a lane of warp 1 reads it, and fences   that lane now knows {that thread: 2}
//
// That lane may read s[1]. Its neighbours know only the floor, so their reads race, until a __syncwarp() pools what the
// warp's lanes know.
#pragma once

#include <array>
#include <vector>

#include "check/clock.hpp"
#include "exec/warp.hpp"

namespace softwarp::check {

using exec::Mask;

// An access by some lanes of a warp.
struct Stamp {
  static constexpr uint32_t kInFlight = UINT32_MAX;  // the time of a cp.async that nobody has waited for

  uint32_t warp = 0;  // numbered through the launch
  Mask lanes = 0;     // none if there was no access
  uint32_t time = 0;  // by its block's clock
  uint32_t site : 28 = 0;
  uint32_t is_atomic : 1 = 0;
  uint32_t is_swap : 1 = 0;      // a compare-and-swap
  uint32_t is_narrow : 1 = 0;    // of block scope
  uint32_t is_repeated : 1 = 0;  // another warp stored the same value

  uint32_t block() const { return warp / exec::kMaxWarps; }
};

// 0 within a warp, 1 within a block, and 2 between blocks.
inline unsigned distance(const Stamp& a, const Stamp& b) { return (a.warp != b.warp) + (a.block() != b.block()); }

// What a write gives to those who read it: within the writer's block, and anywhere.
struct Release {
  Clock narrow;
  Clock wide;
};

// Barriers of a whole block or warp, which are most, only raise a floor: a time up to which all of its threads know of
// each other's accesses. Everything else takes vector clocks, whose actors are blocks, warps and threads.
class Ordering {
 public:
  void start(const exec::Block& block);
  void start(uint64_t block, unsigned threads);

  Mask threads(unsigned warp) const { return warps_[warp].threads; }
  Stamp stamp(unsigned warp, Mask lanes, uint32_t site) const { return {first_warp_ + warp, lanes, now_, site}; }
  // Whether a floor puts an access before all that a warp does from now on.
  bool is_settled(const Stamp& earlier, unsigned warp) const {
    const uint32_t other = earlier.warp - first_warp_;
    return other < exec::kMaxWarps && earlier.time <= (other == warp ? warps_[warp].floor : floor_);
  }
  // The lanes of an access that don't happen before what a thread does now.
  Mask unordered(const Stamp& earlier, unsigned warp, unsigned lane) const {
    if (!earlier.lanes || is_settled(earlier, warp)) return 0;
    const bool is_own = earlier.warp == first_warp_ + warp && earlier.time != Stamp::kInFlight;
    const Mask others = earlier.lanes & ~(Mask{is_own} << lane);
    if (!others || !(common_.known || warps_[warp].informed >> lane & 1)) return others;
    return unknown(earlier, unknown(earlier, others, common_.known), warps_[warp].lanes[lane].known);
  }

  // Those of an access's lanes that a clock does not cover.
  static Mask unknown(const Stamp& earlier, Mask lanes, const Clock& clock);
  // Those of the lanes that don't know of an actor's time.
  Mask unaware(unsigned warp, Mask lanes, uint64_t actor, uint32_t time) const;

  void sync_warp(unsigned warp, Mask lanes);
  void sync_block();
  void arrive(unsigned barrier, unsigned warp, Mask lanes);
  // Lanes that have arrived go on.
  void open(unsigned barrier, std::span<const Mask> waiting);
  void fence(unsigned warp, Mask lanes, ir::Scope scope);

  // All that these lanes know and have done.
  Clock snapshot(unsigned warp, Mask lanes);
  // What they published by their latest fences.
  Release fenced(unsigned warp, Mask lanes) const;
  void acquire(unsigned warp, Mask lanes, const Clock& clock) { teach(warp, lanes, {.known = clock}); }
  void acquire_at_next_fence(unsigned warp, Mask lanes, const Clock& clock) { teach(warp, lanes, {.seen = clock}); }

 private:
  // Barriers pass on all of it, since programs let one thread fence and another set or poll the flag.
  struct Knowledge {
    Clock known;
    Clock seen;
    Release fenced;

    void join(const Knowledge& other);
  };
  struct WarpState {
    Mask threads = 0;
    uint32_t floor = 0;
    Mask informed = 0;  // the lanes that have Knowledge of their own
    std::array<Knowledge, exec::kWarpSize> lanes;
  };

  Knowledge pooled(unsigned warp, Mask lanes) const;
  Clock progress(unsigned warp, Mask lanes);
  void teach(unsigned warp, Mask lanes, const Knowledge& news);
  static void forget(WarpState& warp);

  uint32_t first_warp_ = 0;
  uint32_t now_ = 1;
  uint32_t floor_ = 0;
  Knowledge common_;
  std::vector<WarpState> warps_;
  std::array<Knowledge, 16> barriers_;
};

}  // namespace softwarp::check
