#include "check/survey.hpp"

#include "interp/memory_access.hpp"
#include "ir/cfg.hpp"

namespace softwarp::check {

using ir::Op;

bool may_be_global(const ir::Inst& inst) {
  if (!interp::is_access(inst)) return false;
  const auto access = inst.attribute.as<ir::Access>();
  return !access.internal && (access.space == ir::Space::Global || access.space == ir::Space::Generic);
}

Survey::Survey(const ir::Function& function) : roots(function), is_used(function.value_count()) {
  for (const ir::Block& block : function.blocks) ir::for_each_use(block, [&](ir::Value used) { is_used[used] = true; });
  for (const ir::Block& block : function.blocks) {
    for (const ir::Inst& inst : block.insts) {
      polls |= inst.op == Op::Suspend && inst.attribute.as<ir::Wait>().kind == ir::Wait::Kind::Poll;
      if (!may_be_global(inst)) continue;
      (inst.op == Op::Load ? loads : stores).insert(roots.of(inst.args[1]));
      has_global_observers |= observes(inst);
    }
  }
}

bool Survey::observes(const ir::Inst& access) const {
  const ir::Order order = access.attribute.as<ir::Access>().order;
  if (access.op == Op::Atomic) return is_used[access.result()] || order != ir::Order::Relaxed;
  return access.op == Op::Load && order != ir::Order::Weak;
}

}  // namespace softwarp::check
