#pragma once

#include <compare>
#include <deque>
#include <vector>

#include "ptx/module.hpp"

namespace softwarp::ptx {

// A variable or function of one of several modules.
struct Definition {
  uint32_t module = 0;
  uint32_t index = 0;

  auto operator<=>(const Definition&) const = default;
};

// For each module, what each of its variables and functions is. One that no module defines is its own declaration,
// and an error only if it is used.
struct Links {
  std::vector<std::vector<Definition>> variables;
  std::vector<std::vector<Definition>> functions;
};

// Throws if a name is defined twice, or declared in ways that do not match.
Links link(const std::deque<Module>& modules);

}  // namespace softwarp::ptx
