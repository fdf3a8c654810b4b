#pragma once

#include <unordered_map>
#include <vector>

#include "check/reporter.hpp"
#include "check/shadow.hpp"
#include "interp/memory_access.hpp"

namespace softwarp::check {

// Finds conflicting accesses of which neither happens before the other.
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

  Races(const Subject& subject, Reporter& reporter);

  // In shared or global memory, and in bounds. Shared memory is the owner's.
  void access(BlockState& block, BlockState& owner, const interp::MemoryAccess& access);

 private:
  struct Visit;

  void visit_cells(const Visit& visit, Mask lanes, uint64_t address);
  bool check_write(const Visit& visit, Stamp& last, unsigned lane, uint64_t address, unsigned bytes);
  void check(const Visit& visit, Mask lanes, uint64_t address, unsigned plane, const Stamp& earlier);
  void report(const Visit& visit, unsigned lane, uint64_t address, unsigned plane, const Stamp& earlier, Mask others);

  const Subject& subject_;
  Reporter& reporter_;
  Shadow global_;
  Signals signals_;
  std::vector<bool> is_used_;  // for each value; filled at the first atomic
};

}  // namespace softwarp::check
