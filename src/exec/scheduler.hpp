#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "exec/code.hpp"

namespace softwarp::exec {

// Takes turns among the warps of one block, and among the lanes of a warp that wait in different places. Whenever all
// warps are whole and ready, it hands them to the code's own rounds, and takes them back at the first unusual wait.
class Scheduler {
 public:
  // With a seed, warps take their turns in an order that it decides.
  void start(Block& block, const Code& code, std::optional<uint64_t> seed);

  enum class Outcome : uint8_t {
    Finished,
    Polling,  // lanes may be waiting for another block, even one that has not started
    Busy,     // lanes poll, but only for others of this block
    Blocked,  // no lane can run
  };
  Outcome run();

  // The last resort when the block is Blocked, since many programs name members that never come, and get away with it
  // on a GPU. Says whether any lanes were waiting for members.
  bool force_meetings();

  // Called by engines: these running lanes suspend.
  void park(Warp& warp, Mask lanes, uint32_t point);

  // The wait at which the block last had to leave the code's rounds, or null.
  const WaitPoint* unusual_wait() const { return unusual_wait_; }

  // Where the suspended threads stand, a line for each place.
  std::string describe_waits(const ir::Unit& unit) const;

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
    Mask at_phase = 0;  // until Block::phases is no longer `phases`
    Mask at_turn = 0;   // until no other lanes can run, or some poll
    Mask resting = 0;   // until the next round
    uint32_t phases = 0;
    std::array<ir::Collective, kWarpSize> collectives;

    Mask blocked() const { return at_sync | at_barrier | at_phase | at_turn; }
    // Lanes that blocked before the latest phase ended must look again.
    void see_phases(uint32_t ended) {
      if (phases != ended) at_phase = 0;
      phases = ended;
    }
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

  bool release_to_rounds();
  bool answer_standing_warps();
  void run_rounds();
  bool run_round();
  bool run_warp(Warp& warp);
  void restore_scalars(Warp& warp, const Strand& strand) const;
  void park_if_standing(Warp& warp);
  bool end_turns();
  void meet(Warp& warp, bool forced);
  void arrive(Warp& warp, Mask lanes, const WaitPoint& point);
  void settle(unsigned number, const Warp& warp);
  void open(unsigned number);
  std::span<Warp> warps() const { return {block_->warps, block_->warp_count}; }

  Block* block_ = nullptr;
  const Code* code_ = nullptr;
  std::optional<uint64_t> seed_;
  std::array<WarpState, kMaxWarps> warps_;
  std::array<Barrier, kBarriers> barriers_;
  uint32_t busy_barriers_ = 0;
  uint32_t live_warps_ = 0;
  uint32_t used_warps_ = 0;  // a bit for each whose state may not be as new
  bool is_new_ = false;      // the rounds have yet to start the block
  const WaitPoint* unusual_wait_ = nullptr;
  bool has_polled_ = false;
  bool has_polled_outside_ = false;
  bool has_opened_for_all_ = false;
  std::vector<uint64_t> scalars_;
};

}  // namespace softwarp::exec
