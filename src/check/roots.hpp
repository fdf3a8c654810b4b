#pragma once

#include <vector>

#include "exec/launch.hpp"
#include "ir/ir.hpp"

namespace softwarp::check {

// Which of a kernel's parameters and variables each address is computed from, and so which allocation it is likely to
// lie in. It is a guess, which may make a check quicker but never decides that an access is wrong.
class Roots {
 public:
  using Set = uint64_t;  // a bit for each of the first 64

  explicit Roots(const ir::Function& function);

  Set of(ir::Value value) const { return sets_[value]; }
  // What they are in a launch. Some may be no addresses.
  std::vector<uint64_t> values(Set set, const exec::Launch& launch) const;

 private:
  struct Root {
    bool is_variable;
    uint32_t index;  // or a parameter's offset
    bool operator==(const Root&) const = default;
  };

  Set add(Root root);
  Set of_result(const ir::Inst& inst);

  std::vector<Root> roots_;
  std::vector<Set> sets_;
};

}  // namespace softwarp::check
