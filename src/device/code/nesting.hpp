// Dynamic parallelism. A kernel cannot wait for its children, so they run once its grid has ended.
#pragma once

#include <memory>
#include <vector>

#include "device/code/module.hpp"
#include "exec/launch.hpp"

namespace softwarp::device {

// The kernels of a module whose code may launch them.
class Family {
 public:
  // Null for any other module. It needs the device's lock, and run() does not.
  static std::shared_ptr<const Family> of(Module& module);

  // Runs a grid and all that descends from it.
  void run(Kernel& kernel, const exec::Launch& launch) const;

 private:
  struct Member {
    Kernel* kernel;
    uint32_t most_shared_bytes;
  };
  class Parent;

  std::map<uint64_t, Member> members_;  // by the address that kernels know
};

uint64_t new_grid_id();

}  // namespace softwarp::device
