#pragma once

#include "interp/memory_access.hpp"

namespace softwarp::check {

// One byte of what a lane stores.
inline std::byte stored_byte(const ir::Function& function, const interp::MemoryAccess& access, unsigned lane,
                             uint64_t address) {
  const uint64_t offset = address - access.addresses[lane];
  const size_t operand = 2 + offset / access.mode.bytes;
  const unsigned held = ir::width(function.type(access.step.inst.args[operand])) / 8;
  return static_cast<const std::byte*>(access.step.args[operand])[lane * held + offset % access.mode.bytes];
}

}  // namespace softwarp::check
