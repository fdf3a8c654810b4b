#pragma once

#include <array>

#include "check/reporter.hpp"
#include "interp/memory_access.hpp"

namespace softwarp::check {

// Finds accesses that are misaligned, or lie in no live allocation or variable.
class Bounds {
 public:
  Bounds(const Subject& subject, Reporter& reporter) : subject_(subject), reporter_(reporter) {}

  // Reports the lanes that must not go ahead, and returns them.
  exec::Mask refuse(const interp::MemoryAccess& access);
  // Call when the kernel has freed memory.
  void forget() { recent_ = {}; }

 private:
  struct Valid {
    ir::Space space{};
    uint64_t address = 0;
    uint64_t bytes = 0;
  };

  Valid find(const interp::MemoryAccess& access, uint64_t address);
  void report(const interp::MemoryAccess& access, unsigned lane);

  const Subject& subject_;
  Reporter& reporter_;
  std::array<Valid, 16> recent_;
  unsigned next_ = 0;
};

}  // namespace softwarp::check
