// What the checkers are told of a launch and of the device.
#pragma once

#include <optional>
#include <vector>

#include "check/region.hpp"
#include "exec/launch.hpp"
#include "ir/ir.hpp"

namespace softwarp::check {

class DeviceMemory {
 public:
  // The allocation that holds an address, even if it is freed, or else one close to it.
  virtual std::optional<Region> nearest(uint64_t address) const = 0;
  virtual bool belongs_to_host(uint64_t address) const = 0;

 protected:
  ~DeviceMemory() = default;
};

struct Subject {
  const ir::Unit& unit;
  const ir::Function& function;  // as the interpreter runs it
  const exec::Launch& launch;
  const DeviceMemory& memory;
  uint32_t parameter_bytes = 0;
  std::vector<Region> globals;
  std::vector<Region> constants;
};

}  // namespace softwarp::check
