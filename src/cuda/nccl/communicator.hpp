#pragma once

#include <map>

#include "arity.inc"
#include "team.hpp"

struct ncclComm : softwarp::shim::Handle {
  // For a sum whose terms have a factor.
  struct Factor {
    ncclDataType_t type;
    const void* on_device;
    uint64_t bits;
  };

  static void enter(const ncclComm* communicator) { Object::enter(communicator, ncclInvalidArgument); }
  // Refuses one that is not ready, or has failed.
  softwarp::nccl::Team& healthy_team() const;

  std::shared_ptr<softwarp::nccl::Team> team;
  CUdevice device = 0;
  std::map<int, Factor> factors;
};

namespace softwarp::nccl {

// Makes a context current for a while.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context) { check(cuCtxPushCurrent(context)); }
  ContextScope(const ContextScope&) = delete;
  ~ContextScope() { cuCtxPopCurrent(nullptr); }
};

// For what waits for other ranks: it runs at once, or beside the others of its group when that ends.
void when_group_ends(std::function<void()> setup);

}  // namespace softwarp::nccl
