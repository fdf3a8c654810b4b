#pragma once

#include "exec/routine.hpp"

namespace softwarp::exec {

// The routine GuardAccess passes its call on to the one of these whose address is its first operand.
class AccessGuard {
 public:
  virtual void check(const RoutineCall& call) const = 0;

 protected:
  ~AccessGuard() = default;
};

}  // namespace softwarp::exec
