// The functions that the driver gives every module, such as vprintf. A module declares them .extern.
#pragma once

#include "lower/context.hpp"

namespace softwarp::lower {

struct Builtin {
  std::string_view name;
  // "results:parameters", with w for 32 bits and d for 64. A declaration that differs is refused.
  std::string_view signature;
  // Emits a call, where the guard is already true, and gives its results. Pointers are generic.
  std::vector<Value> (*lower)(Context& c, std::span<const Value> args);
};

// Null if there is none of this name.
const Builtin* find_builtin(std::string_view name);

}  // namespace softwarp::lower
