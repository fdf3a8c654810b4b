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
