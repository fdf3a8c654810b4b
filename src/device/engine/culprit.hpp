#pragma once

#include <optional>
#include <string>

#include "exec/warp.hpp"

namespace softwarp::device {

struct Culprit {
  uint32_t thread = 0;
  uint32_t site = 0;
  std::string deed;  // such as "Write of 4 bytes of global memory"
};

// The engines know only the warp that faulted. This runs its block again in the interpreter, without changing anything,
// to find the thread. It gives up after a second or so, or if the block does not get there a second time.
std::optional<Culprit> find_culprit(const ir::Unit& unit, const exec::Block& block, Failure failure);

}  // namespace softwarp::device
