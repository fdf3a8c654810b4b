#pragma once

#include <unordered_map>
#include <vector>

#include "check/global_shadow.hpp"
#include "check/reporter.hpp"
#include "interp/memory_access.hpp"

namespace softwarp::check {

struct LaunchState;
struct Survey;

// Finds conflicting accesses of which neither happens before the other. Each worker has one.
class Races {
 public:
  // What the strong writes to a word have released.
  struct Signal {
    Release release;
    uint32_t block = 0;  // to which the narrow part is given
  };
  using Signals = std::unordered_map<uint64_t, Signal>;

  struct BlockState {
    struct Copy {
      uint32_t address;
      uint8_t bytes;
      uint8_t lane;
      uint32_t group;
    };
    struct Copies {
      std::vector<Copy> in_flight;
      std::array<uint32_t, exec::kWarpSize> committed{};
    };

    Ordering ordering;
    Shadow shared;
    Signals signals;
    std::vector<Copies> copies;  // for each warp

    void start(const exec::Block& block);
    // A Note about cp.async.
    void track_copies(const exec::Step& step);
    void land_copies(unsigned warp, Mask lanes, int64_t spared_groups);
  };

  // Among the workers of a launch.
  struct Shared {
    GlobalShadow shadow;
    Signals signals;
    SpinLock strong_lock;
    bool has_observers = false;  // of global memory
    bool has_workers = false;    // more than one
  };

  explicit Races(LaunchState& launch);

  // In the owner's shared memory, and in bounds.
  void access(BlockState& block, BlockState& owner, const interp::MemoryAccess& access);
  // In global memory, and in bounds.
  void access(BlockState& block, const interp::MemoryAccess& access, const Strips& strips);
  // Call when an instruction has run. Strong accesses run one at a time, so that each learns of all that it may read.
  void end_step() {
    if (holds_strong_lock_) shared_.strong_lock.unlock();
    holds_strong_lock_ = false;
  }

 private:
  struct Visit;

  Visit start_visit(BlockState& block, BlockState& owner, const interp::MemoryAccess& access);
  void visit_lanes(const Visit& visit, Mask left);
  void write_through(const interp::MemoryAccess& access, const Strip& strip) const;
  void visit_cells(const Visit& visit, Mask lanes, uint64_t address);
  bool check_write(const Visit& visit, Stamp& last, unsigned lane, uint64_t address, unsigned bytes);
  void check(const Visit& visit, Mask lanes, uint64_t address, unsigned plane, const Stamp& earlier);
  void report(const Visit& visit, unsigned lane, uint64_t address, unsigned plane, const Stamp& earlier, Mask others);

  const Subject& subject_;
  Reporter& reporter_;
  const Survey& survey_;
  Shared& shared_;
  GlobalShadow::Cursor global_;
  bool holds_strong_lock_ = false;
};

}  // namespace softwarp::check
