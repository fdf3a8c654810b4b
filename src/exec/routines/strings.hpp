#pragma once

#include <string>

#include "exec/routine.hpp"

namespace softwarp::exec {

// The C string at a lane's generic address, or its first `limit` bytes. A null pointer reads as printf shows it.
inline std::string read_string(const RoutineCall& call, unsigned lane, uint64_t address, size_t limit = SIZE_MAX) {
  if (address == 0) return "(null)";
  std::string text;
  while (text.size() < limit) {
    char next = 0;
    call.read(lane, address + text.size(), &next, 1);
    if (next == 0) break;
    text += next;
  }
  return text;
}

}  // namespace softwarp::exec
