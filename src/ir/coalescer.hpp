#pragma once

#include <vector>

#include "ir/cfg.hpp"

namespace softwarp::ir {

// Coalescing, as in a register allocator. A web is a set of values that can share one place, because no lane needs two
// of them at once.
class Coalescer {
 public:
  explicit Coalescer(const Function& function);

  // The values of other blocks that this one or a later one uses, in rising order.
  const std::vector<Value>& live_in(BlockId block) const { return live_in_[block]; }

  // One member stands for each web. A value starts in a web of its own.
  Value leader(Value value) const { return leaders_[value]; }
  bool is_alone(Value value) const { return !members_.contains(leader(value)); }
  // Joins their webs, if it can. An instruction may then write where one of its operands is.
  void try_join(Value a, Value b);

 private:
  bool outlasts(Value a, Value b) const;
  std::vector<Value> members(Value value) const;

  const Function& function_;
  std::vector<Definition> definitions_;
  std::vector<std::vector<Value>> live_in_;
  std::vector<Value> leaders_;
  std::unordered_map<Value, std::vector<Value>> members_;  // by leader, where there are several
};

}  // namespace softwarp::ir
