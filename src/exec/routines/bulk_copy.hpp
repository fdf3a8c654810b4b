// What plain bulk copies and tensor copies share.
#pragma once

#include <functional>

#include "exec/async.hpp"
#include "exec/routine.hpp"
#include "ir/async.hpp"

namespace softwarp::exec {

// Bulk copies move whole chunks of this many bytes.
constexpr unsigned kChunkBytes = 16;

// Faults unless the range is aligned and lies in its block's shared memory.
void check_shared_range(SharedPlace first, uint64_t bytes, unsigned alignment);

// The first of the lanes, and unless it reduces, those whose store to global memory has the same operands. One copy
// does for them all: CUTLASS has a whole warp issue each.
template <typename OperandsOf>
Mask same_stores(Mask lanes, ir::BulkUse use, OperandsOf operands_of) {
  const unsigned first = std::countr_zero(lanes);
  Mask same = Mask{1} << first;
  if (use.route != ir::BulkRoute::ToGlobal || use.reduction != ir::AtomicOp::None) return same;
  for (const unsigned lane : LanesOf(lanes & ~same)) same |= Mask{operands_of(lane) == operands_of(first)} << lane;
  return same;
}

// One lane's copy into shared memory, as its instruction gives it.
struct Delivery {
  unsigned lane;
  ir::BulkRoute route;
  uint32_t to;
  uint32_t barrier;
  uint32_t blocks;  // of a multicast
  uint32_t counted_bytes;
};

// Issues an operation for each block that the copy goes to.
void deliver(Warp& warp, const Delivery& delivery, AsyncKind kind,
             const std::function<AsyncQueue::Operation(SharedPlace to)>& make_operation);

}  // namespace softwarp::exec
