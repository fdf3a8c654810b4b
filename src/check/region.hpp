#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "check/host_stack.hpp"

namespace softwarp::check {

// An allocation or a variable.
struct Region {
  uint64_t address = 0;
  uint64_t bytes = 0;
  std::string name;  // such as "device allocation" or "shared variable tile"
  bool is_freed = false;
  bool is_host_visible = false;  // pinned or managed
  bool owns_pages = false;       // nothing else lies in its last page
  bool is_transient = false;     // kernels or the device itself allocate it, in no stream's order
  HostCall allocation;
  HostCall release;

  bool holds(uint64_t start, uint64_t size) const {
    return start - address < bytes && size <= bytes - (start - address);
  }
  uint64_t distance(uint64_t from) const {
    return holds(from, 1) ? 0 : std::min(address - from, from - (address + bytes) + 1);
  }
};

// A sentence on where an access lies from the region that is nearest to it, if any is near.
std::string describe_place(const std::optional<Region>& nearest, uint64_t start, uint64_t size);

}  // namespace softwarp::check
