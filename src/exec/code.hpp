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

  // Whether a whole warp that comes to it just stands there until the next of Code::run_rounds's rounds.
  bool suits_rounds() const {
    return wait.kind == ir::Wait::Kind::Turn || (wait.whole_block && wait.barrier.kind != ir::BarrierKind::Arrive);
  }
  // Such a round is the last, since the scheduler must give the answer.
  bool counts_block() const { return wait.whole_block && wait.barrier.kind == ir::BarrierKind::Count; }
};

// A kernel as one engine runs it.
class Code {
 public:
  virtual ~Code() = default;

  // Runs lanes from a point until each has exited, and left Warp::live, or suspended. Those go to Scheduler::park, or
  // else the whole warp stands at its Warp::point.
  virtual void run(Warp& warp, Mask lanes, uint32_t point) const = 0;
  // The fast path, for code that `has_rounds`. Each round takes every warp from its Warp::point to the next barrier of
  // the whole block, with no scheduler. Returns when all have exited, or after a round in which lanes were parked.
  // Code that `has_rows` goes on with the Block::following ones first, and counts them in Block::index.
  virtual void run_rounds(Block&) const {}

  std::vector<WaitPoint> points{WaitPoint{}};
  uint32_t frame_bytes = 0;
  uint32_t scratch_bytes = 0;
  bool flushes = false;  // it expects the processor to flush subnormals
  bool has_rounds = false;
  bool has_rows = false;
  bool places_accesses = true;  // if not, Block::site may be that of an earlier access than the one that faults
};

}  // namespace softwarp::exec
