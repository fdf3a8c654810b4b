#pragma once

#include <array>

#include "check/reporter.hpp"
#include "check/strips.hpp"

namespace softwarp::check {

struct LaunchState;

// Finds accesses that are misaligned, or lie in no live allocation or variable.
class Bounds {
 public:
  // An allocation or a variable, and what the launch may do there.
  struct Valid {
    ir::Space space{};
    bool may_be_read = true;
    bool may_be_written = true;
    bool is_host_visible = true;
    uint64_t address = 0;
    uint64_t bytes = 0;
    uint64_t written_end = 0;  // something has written all bytes below this
  };

  explicit Bounds(LaunchState& launch) : launch_(launch) {}

  // The one region in which all lanes lie, aligned, or null. It is good until the next call.
  const Valid* holder(const interp::MemoryAccess& access, const Strips& strips) {
    const Valid& valid = find(access, strips.lowest);
    const uint64_t last = strips.highest - valid.address;
    return strips.is_aligned && last < valid.bytes && last + access.bytes <= valid.bytes ? &valid : nullptr;
  }
  // Reports the lanes that must not go ahead, and returns them. What a replay finds again is not counted again.
  exec::Mask refuse(const interp::MemoryAccess& access, bool is_replay = false);
  // The same, for a local access that is meant for the array at each lane's address.
  exec::Mask refuse_outside(const interp::MemoryAccess& access, const uint32_t* arrays, uint32_t bytes);
  // Call when the kernel has freed memory.
  void forget() { recent_ = {}; }

 private:
  const Valid& find(const interp::MemoryAccess& access, uint64_t address) {
    const Valid& guess = recent_[guesses_[access.site() % guesses_.size()]];
    const bool is_right = guess.space == access.mode.space && address - guess.address < guess.bytes;
    return is_right ? guess : search(access, address);
  }
  const Valid& search(const interp::MemoryAccess& access, uint64_t address);
  void report(const interp::MemoryAccess& access, unsigned lane, bool is_replay);

  LaunchState& launch_;
  std::array<Valid, 16> recent_;
  std::array<uint8_t, 256> guesses_{};  // by site
  unsigned next_ = 0;
};

}  // namespace softwarp::check
