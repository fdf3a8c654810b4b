#include <algorithm>

#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {

using namespace ir;

void let_strands_merge(Function& function, const Specialization& specialization) {
  const auto first_with = [&](auto is_wanted) {
    return std::ranges::find_if(function.blocks,
                                [&](const Block& block) { return std::ranges::any_of(block.insts, is_wanted); });
  };
  const auto yield = first_with([](const Inst& inst) { return inst.op == Op::Suspend; });
  const auto align =
      first_with([](const Inst& inst) { return inst.op == Op::Sync && inst.attribute == Collective::Align; });
  if (yield == function.blocks.end() || align == function.blocks.end()) return;

  close_loops(function);
  const Analysis analysis(function, specialization);
  rewrite(function, [&](Rewriter& b, const Inst& inst) {
    const bool depends_on_time =
        inst.op == Op::ActiveMask || (inst.op == Op::Load && !inst.attribute.as<Access>().invariant);
    if (!depends_on_time || b.block() < analysis.flow.first_split || !analysis.is_uniform(inst.result())) return false;
    // True wherever it matters, but no pass can tell.
    const Value is_running = b.ne(b.bit_and(b.shr_u(b.op(Op::ActiveMask, {}), b.special(Special::Lane)), 1), 0U);
    const std::vector<Value> results = b.emit_like(inst);
    for (unsigned i = 0; i < inst.result_count; ++i)
      b.replace(inst.result(i), b.select(is_running, results[i], b.constant(b.type(results[i]), 0)));
    return true;
  });
  specialize(function, specialization);
}

}  // namespace softwarp::jit
