#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "exec/code.hpp"

namespace softwarp::exec {

// Takes turns among the warps of one block, and among the lanes of a warp that wait in different places.
class Scheduler {
 public:
  using DescribeSite = std::function<std::string(uint32_t)>;

  // With a seed, warps take their turns in an order that it decides.
  void start(Block& block, const Code& code, std::optional<uint64_t> seed);

  enum class Outcome : uint8_t { Finished, Polling, Deadlocked };
  // Returns Polling to let other blocks run, since lanes may be waiting for one.
  Outcome run();

  // Called by engines: these running lanes suspend.
  void park(Warp& warp, Mask lanes, uint32_t point);

  // Where the suspended threads stand, a line for each place.
  std::string describe_waits(const DescribeSite& describe) const;

 private:
  static constexpr unsigned kBarriers = 16;

  // Lanes that resume together: they wait at one point and agree on its scalars.
  struct Strand {
    uint32_t point = 0;
    Mask lanes = 0;  // none if the entry is free
    std::vector<uint64_t> scalars;
  };

  struct WarpState {
    std::vector<Strand> strands;
    Mask at_sync = 0;
    Mask at_barrier = 0;
    Mask resting = 0;  // until the next round
    std::array<ir::Collective, kWarpSize> collectives;
  };

  struct Barrier {
    std::array<Mask, kMaxWarps> gathering{};  // lanes that have come, while others of their warp have not
    std::array<Mask, kMaxWarps> waiting{};
    std::array<Mask, kMaxWarps> counted{};  // waiting lanes whose whole warp has come
    uint32_t threads = 0;                   // that it expects; 0 for all
    uint32_t warps_come = 0;
    uint32_t votes = 0;
    bool gives_votes = false;
  };

  bool run_warp(Warp& warp);
  void meet(Warp& warp, bool forced);
  void arrive(Warp& warp, Mask lanes, const WaitPoint& point);
  void settle(unsigned number, const Warp& warp);
  void open(unsigned number);
  bool force_meetings();

  Block* block_ = nullptr;
  const Code* code_ = nullptr;
  std::optional<uint64_t> seed_;
  std::array<WarpState, kMaxWarps> warps_;
  std::array<Barrier, kBarriers> barriers_;
  uint32_t busy_barriers_ = 0;
  uint32_t live_warps_ = 0;
  bool has_yielded_ = false;
  std::vector<uint64_t> scalars_;
};

}  // namespace softwarp::exec
