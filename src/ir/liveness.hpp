#pragma once

#include <vector>

#include "ir/ir.hpp"

namespace softwarp::ir {

// Where a variable is written, and where it is read before any write in the block.
struct VariableUses {
  std::vector<BlockId> writers;
  std::vector<BlockId> readers;
};
std::vector<VariableUses> variable_uses(const Function& function);

// Walks back from reads to writes, so that the cost is the size of the live range.
class LiveRanges {
 public:
  explicit LiveRanges(const Function& function);

  // The blocks at whose start a variable is live. Valid until the next call, as is contains().
  const std::vector<BlockId>& find(const VariableUses& uses);
  bool contains(BlockId block) const { return live_[block] == round_; }

 private:
  std::vector<std::vector<BlockId>> predecessors_;
  std::vector<uint32_t> live_;
  std::vector<uint32_t> written_;
  uint32_t round_ = 0;
  std::vector<BlockId> found_;
};

// For each block, the values of other blocks that it or a later block uses, in rising order.
std::vector<std::vector<Value>> live_in_values(const Function& function);

}  // namespace softwarp::ir
