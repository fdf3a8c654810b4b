// What a loop that polls is waiting for.
#pragma once

#include <vector>

#include "ir/cfg.hpp"

namespace softwarp::ir {

// Which values are the same in each round of a loop, wherever they are computed. The blocks must be in order.
class Invariants {
 public:
  explicit Invariants(const Function& function);

  // For a value that the loop uses.
  bool holds(Value value, BlockId header) const { return latest_source_[value] < header; }

 private:
  std::vector<BlockId> latest_source_;  // the last block with a parameter or an impure result that a value is made of
};

Wait::Kind kind_of_wait(const Function& function, const Loops& loops, const Invariants& invariants, BlockId header);

}  // namespace softwarp::ir
