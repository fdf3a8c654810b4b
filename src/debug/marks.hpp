#pragma once

#include <span>
#include <vector>

#include "debug/protocol.hpp"
#include "ir/ir.hpp"

namespace softwarp::debug {

// Which sites of a kernel each breakpoint covers. A thread hits one when it comes to such a site from one that is not.
class Marks {
 public:
  Marks(const ir::Unit& unit, std::span<const Breakpoint> breakpoints);

  std::span<const int> at(uint32_t site) const { return ids_[site]; }
  // The breakpoints that cover any site.
  const std::vector<int>& located() const { return located_; }

 private:
  std::vector<std::vector<int>> ids_;
  std::vector<int> located_;
};

// For each site, whether it is of the code that sets a function's parameters up, before its first statement.
std::vector<bool> find_prologues(const ir::Unit& unit);

}  // namespace softwarp::debug
