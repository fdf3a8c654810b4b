#pragma once

#include <cstdint>
#include <vector>

#include "exec/warp.hpp"

namespace softwarp::exec {

// A place where lanes suspend. Point 0 is the kernel's start.
struct WaitPoint {
  ir::Wait wait;
  uint32_t site = 0;
  // Frame offsets of the 8-byte values that are kept once for all lanes, and so travel with the lanes that wait.
  std::vector<uint32_t> scalars;
};

// A kernel as one engine runs it.
class Code {
 public:
  virtual ~Code() = default;

  // Runs lanes from a point until each has exited, and left Warp::live, or been handed to Scheduler::park.
  virtual void run(Warp& warp, Mask lanes, uint32_t point) const = 0;

  std::vector<WaitPoint> points{WaitPoint{}};
  uint32_t frame_bytes = 0;
  uint32_t scratch_bytes = 0;
  bool flushes = false;  // it expects the processor to flush subnormals
  // It needs no scheduler: given the first warp, run() takes the whole block to its end.
  bool runs_whole_blocks = false;
  bool places_accesses = true;  // if not, Block::site may be that of an earlier access than the one that faults
};

}  // namespace softwarp::exec
