#include "check/roots.hpp"

#include <algorithm>

namespace softwarp::check {

using ir::Op;

Roots::Roots(const ir::Function& function) : sets_(function.value_count()) {
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (size_t b = 0; b < function.blocks.size(); ++b) {
      for (const ir::Inst& inst : function.blocks[b].insts) {
        if (inst.result_count && function.type(inst.result()) == ir::Type::B64) sets_[inst.result()] = of_result(inst);
      }
      for (const ir::Edge& edge : function.blocks[b].edges) {
        for (size_t i = 0; i < edge.args.size(); ++i) {
          Set& parameter = sets_[function.blocks[edge.to].params[i]];
          has_grown |= edge.to <= b && sets_[edge.args[i]] & ~parameter;
          parameter |= sets_[edge.args[i]];
        }
      }
    }
  }
}

Roots::Set Roots::add(Root root) {
  const size_t index = std::ranges::find(roots_, root) - roots_.begin();
  if (index == 64) return 0;
  if (index == roots_.size()) roots_.push_back(root);
  return Set{1} << index;
}

Roots::Set Roots::of_result(const ir::Inst& inst) {
  switch (inst.op) {
    case Op::Param: {
      const auto field = inst.attribute.as<ir::ParamField>();
      return field.bytes == sizeof(uint64_t) ? add({false, field.offset}) : 0;
    }
    case Op::Symbol: return add({true, uint32_t(inst.attribute.bits())});
    case Op::Add:
    case Op::Or:
    case Op::And: return sets_[inst.args[0]] | sets_[inst.args[1]];
    case Op::Sub: return sets_[inst.args[0]];
    case Op::Select: return sets_[inst.args[1]] | sets_[inst.args[2]];
    default: return 0;
  }
}

std::vector<uint64_t> Roots::values(Set set, const exec::Launch& launch) const {
  std::vector<uint64_t> found;
  for (; set; set &= set - 1) {
    const Root& root = roots_[std::countr_zero(set)];
    uint64_t& value = found.emplace_back(root.is_variable ? launch.symbols[root.index] : 0);
    if (!root.is_variable) std::memcpy(&value, launch.parameters + root.index, sizeof value);
  }
  return found;
}

}  // namespace softwarp::check
