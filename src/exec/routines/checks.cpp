// What kernels that are lowered for the checker call.
#include "exec/audience.hpp"
#include "exec/routine.hpp"

namespace softwarp::exec {

// Observers see these two, and give them their meaning.
void remark(const RoutineCall&) {}
void undefined_value(const RoutineCall&) {}

void probe(const RoutineCall& call) { call.warp.block->probes->probe(call); }

}  // namespace softwarp::exec
