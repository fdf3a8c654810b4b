#pragma once

#include <span>

#include "exec/warp.hpp"

namespace softwarp::exec {

// Op::Atomic, for lanes in rising order. Each pointer is to a value's lanes; `second` is for Cas alone.
void atomic(const Block& block, ir::Access access, Mask lanes, const void* addresses, const void* first,
            const void* second, void* old);

struct Reduction {
  ir::AtomicOp op;
  unsigned element_bytes;
  bool flushes = false;  // binary32 subnormals
};

// Updates each element of a range, in global or shared memory, with its counterpart in `from`.
void reduce(const Block& block, Reduction reduction, std::byte* to, std::span<const std::byte> from);

}  // namespace softwarp::exec
