#pragma once

#include <unordered_map>
#include <vector>

#include "ir/rewrite.hpp"

namespace softwarp::jit {

// What stands for each value in a copy of some code. A value that was given no copy stands for itself.
class Copies {
 public:
  void set(ir::Value original, ir::Value copy) { copies_[original] = copy; }

  ir::Value of(ir::Value value) const {
    const auto found = copies_.find(value);
    return found == copies_.end() ? value : found->second;
  }

  std::vector<ir::Value> of(std::vector<ir::Value> values) const {
    for (ir::Value& value : values) value = of(value);
    return values;
  }

  std::vector<ir::Value> append(ir::Rewriter& b, ir::Inst inst) {
    inst.args = of(std::move(inst.args));
    b.set_site(inst.site);
    std::vector<ir::Value> results = b.emit_like(inst);
    for (unsigned i = 0; i < inst.result_count; ++i) set(inst.result(i), results[i]);
    return results;
  }

  // An empty block with parameters like the original's.
  ir::BlockId new_block(ir::Function& function, ir::BlockId original) {
    const ir::BlockId copy = function.new_block();
    for (const ir::Value param : function.blocks[original].params)
      set(param, function.blocks[copy].params.emplace_back(function.new_value(function.type(param))));
    return copy;
  }

 private:
  std::unordered_map<ir::Value, ir::Value> copies_;
};

}  // namespace softwarp::jit
