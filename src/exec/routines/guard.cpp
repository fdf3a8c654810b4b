#include "exec/guard.hpp"

#include <bit>

namespace softwarp::exec {

void guard_access(const RoutineCall& call) {
  reinterpret_cast<const AccessGuard*>(call.args[0].b64[std::countr_zero(call.mask)])->check(call);
}

}  // namespace softwarp::exec
