#include <algorithm>
#include <utility>

#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

// The same in the running lanes, but no pass can tell.
Value as_vector(Builder& b, Value value) {
  const Value lane = b.special(Special::Lane);
  const Value is_running = b.ne(b.bit_and(b.shr_u(b.op(Op::ActiveMask, {}), lane), 1), 0U);
  return b.select(is_running, value, b.like(value, 0));
}

// Lanes that suspend on their different ways come to the join one strand after the other.
void keep_joins_as_vectors(Function& function, const Analysis& analysis) {
  const Loops loops(function);
  Rewriter b(function);
  for (BlockId id = analysis.flow.first_split; id < function.blocks.size(); id = block_id(id + 1)) {
    if (loops.is_header(id)) continue;
    Block& block = function.blocks[id];
    const std::vector<Inst> body = std::exchange(block.insts, {});
    b.move_to(id);
    b.set_site(body.front().site);
    for (Value& param : block.params) {
      if (analysis.shape(param)) continue;
      const Value old = std::exchange(param, function.new_value(function.type(param)));
      b.replace(old, as_vector(b, param));
    }
    block.insts.insert(block.insts.end(), body.begin(), body.end());
  }
  b.replacements.apply(function);
}

// Strands that a polling loop parts run the same code at different times.
void keep_readings_as_vectors(Function& function, const Analysis& analysis) {
  rewrite(function, [&](Rewriter& b, const Inst& inst) {
    const bool depends_on_time =
        inst.op == Op::ActiveMask || (inst.op == Op::Load && !inst.attribute.as<Access>().invariant);
    if (!depends_on_time || b.block() < analysis.flow.first_split || !analysis.is_uniform(inst.result())) return false;
    const std::vector<Value> results = b.emit_like(inst);
    for (unsigned i = 0; i < inst.result_count; ++i) b.replace(inst.result(i), as_vector(b, results[i]));
    return true;
  });
}

}  // namespace

void let_strands_merge(Function& function, const Specialization& specialization) {
  if (!has_any(function, [](const Inst& inst) { return inst.op == Op::Sync && inst.attribute == Collective::Align; }))
    return;
  form_lcssa(function);
  const Analysis analysis(function, specialization);
  if (analysis.flow.first_split == kNoBlock) return;
  if (has_any(function, [](const Inst& inst) { return inst.op == Op::Suspend && !is_turn(inst); }))
    keep_readings_as_vectors(function, analysis);
  keep_joins_as_vectors(function, analysis);
  specialize(function, specialization);
}

}  // namespace softwarp::jit
