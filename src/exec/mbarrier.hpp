#pragma once

#include "exec/async.hpp"
#include "ir/mbarrier.hpp"

namespace softwarp::exec {

// Both fault unless the place is aligned and in its block's shared memory.
ir::MbarrierState read_mbarrier(SharedPlace barrier);
// Returns the state as it was.
ir::MbarrierState update_mbarrier(SharedPlace barrier, ir::MbarrierKind kind, uint32_t count);

}  // namespace softwarp::exec
