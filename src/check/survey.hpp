#pragma once

#include <set>

#include "check/roots.hpp"

namespace softwarp::check {

// Whether an instruction is the program's own access, and may reach global memory.
bool may_be_global(const ir::Inst& inst);

// What the checkers need to know of a kernel, found once for all of its launches.
struct Survey {
  explicit Survey(const ir::Function& function);

  // Whether an access is strong, and tells its thread something.
  bool observes(const ir::Inst& access) const;

  Roots roots;
  std::vector<bool> is_used;    // for each value
  std::set<Roots::Set> loads;   // of global memory
  std::set<Roots::Set> stores;  // and atomics
  bool has_global_observers = false;
  bool polls = false;  // it may wait for another kernel, or the host
};

}  // namespace softwarp::check
