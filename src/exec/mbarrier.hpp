#pragma once

#include <string>

#include "exec/async.hpp"
#include "ir/mbarrier.hpp"

namespace softwarp::exec {

// Both fault unless the place is aligned and in its block's shared memory.
ir::MbarrierState read_mbarrier(SharedPlace barrier);
// Faults, as a GPU does, if the barrier's phase has no room for so many arrivals.
void check_arrivals(SharedPlace barrier, uint64_t count);
// What its current phase lacks, to follow "the mbarrier".
std::string describe_needs(ir::MbarrierState state);
// Returns the state as it was.
ir::MbarrierState update_mbarrier(SharedPlace barrier, ir::MbarrierKind kind, uint32_t count);

}  // namespace softwarp::exec
