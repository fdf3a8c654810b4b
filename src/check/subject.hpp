// What the checkers are told of a launch and of the device.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "exec/launch.hpp"
#include "ir/ir.hpp"

namespace softwarp::check {

// An allocation or a variable.
struct Region {
  uint64_t address = 0;
  uint64_t bytes = 0;
  std::string name;  // such as "device allocation" or "shared variable tile"
  bool is_freed = false;

  bool holds(uint64_t start, uint64_t size) const {
    return start - address < bytes && size <= bytes - (start - address);
  }
  uint64_t distance(uint64_t from) const {
    return holds(from, 1) ? 0 : std::min(address - from, from - (address + bytes) + 1);
  }
  // A sentence on where an access lies from here.
  std::string relate(uint64_t start, uint64_t size) const;
};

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
