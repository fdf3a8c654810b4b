// The state of a running block and its warps. Compiled code reads these structs by their offsets.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "exec/lanes.hpp"
#include "exec/launch.hpp"

namespace softwarp::exec {

struct Warp;
class Cluster;
class Scheduler;
class Observer;
struct Probes;

constexpr unsigned kMaxWarps = 32;
constexpr uint32_t kNoPoint = UINT32_MAX;

// The interpreter calls this now and then while a block loops, since a block may run for long.
class Heartbeat {
 public:
  virtual void beat() = 0;

  uint32_t countdown = 0;  // of rounds of loops until the next call

 protected:
  ~Heartbeat() = default;
};

struct Block {
  const Launch* launch = nullptr;
  Dim3 index;
  uint32_t processor = 0;
  std::byte* shared = nullptr;
  uint32_t shared_bytes = 0;
  uint32_t local_bytes = 0;  // for each thread
  Warp* warps = nullptr;
  uint32_t warp_count = 0;
  Warp* running = nullptr;
  uint32_t site = 0;                        // of the latest instruction that could fault
  std::byte* scratch = nullptr;             // the engine's, while one warp runs
  const std::atomic<bool>* stop = nullptr;  // set when loops should give up
  Scheduler* scheduler = nullptr;
  Observer* observer = nullptr;
  Probes* probes = nullptr;  // for code that was compiled with checks
  Heartbeat* heartbeat = nullptr;
  uint32_t phases = 0;           // how many phases of mbarriers have ended
  bool needs_scheduler = false;  // set to make Code::run_rounds return after its current round
  Cluster* cluster = nullptr;    // a block that is launched without one is a cluster of its own
  uint32_t following = 0;        // how many more blocks along x Code::run_rounds may run in this one's place
  uint32_t rank = 0;             // in its cluster
};

struct Warp {
  Lanes mailbox[3];  // Op::Post writes these
  Lanes answer;      // and Op::Collect reads this
  Block* block = nullptr;
  std::byte* frame = nullptr;  // the engine's: values that outlive a suspension
  std::byte* local = nullptr;
  uint32_t index = 0;
  Mask live = 0;              // the lanes that have not exited
  uint32_t point = kNoPoint;  // at which all of them stand, if the scheduler does not hold them
};

// Local memory is interleaved by words, so that lanes which use one address touch one row.
inline std::byte* local_pointer(const Warp& warp, unsigned lane, uint32_t address) {
  return warp.local + (size_t{address / 4} * kWarpSize + lane) * 4 + address % 4;
}

// Shared addresses have 24 bits, so all that a kernel can reach lies in the guards around its shared memory.
inline std::byte* shared_pointer(const Block& block, uint32_t address) {
  return block.shared + (static_cast<int32_t>(address << 8) >> 8);
}

inline Dim3 thread_index(Dim3 size, unsigned thread) {
  return {thread % size.x, thread / size.x % size.y, thread / size.x / size.y};
}

}  // namespace softwarp::exec
