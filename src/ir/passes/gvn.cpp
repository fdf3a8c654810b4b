#include <algorithm>

#include "ir/passes/passes.hpp"
#include "ir/passes/value_numbering.hpp"

namespace softwarp::ir {
namespace {

// Whether two alike give the same value.
bool is_expression(const Inst& inst, SimplifyOptions options) {
  if (inst.op == Op::Load && inst.result_count == 1) {
    const auto access = inst.attribute.as<Access>();
    return access.invariant && (access.internal || !options.keeps_accesses);
  }
  // Until waits are expanded, the running lanes may change within a block.
  if (inst.op == Op::Vote || inst.op == Op::ActiveMask) return options.keeps_blocks;
  return is_pure(inst.op) || inst.op == Op::Permute;
}

}  // namespace

void gvn(Function& function, SimplifyOptions options) {
  ValueNumbering values(function);
  Replacements replacements;
  for (size_t b = 0; b < function.blocks.size(); ++b) {
    Block& block = function.blocks[b];
    std::vector<Inst> input = std::move(block.insts);
    block.insts.reserve(input.size());
    values.start_block(block_id(b), block.insts);
    bool is_aligned = false;  // whether the whole warp has gathered, and nothing since could have split it
    for (Inst& inst : input) {
      for (Value& arg : inst.args) arg = replacements.resolve(arg);
      values.set_site(inst.site);
      const bool aligns = inst.op == Op::Sync && inst.attribute == Collective::Align;
      const bool is_idle = (has(inst.op, kPredicated) && function.equals(inst.args[0], 0)) || (aligns && is_aligned) ||
                           (inst.op == Op::Trap && values.has_passed(inst.args[0]));
      if (inst.op == Op::Sync || inst.op == Op::Barrier) is_aligned = aligns;

      if (is_idle) {
        for (unsigned i = 0; i < inst.result_count; ++i) {
          replacements.set(inst.result(i), values.constant(function.type(inst.result(i)), 0));
        }
      } else if (is_expression(inst, options)) {
        Expression expression{inst.op, function.type(inst.result()), uint8_t(inst.args.size()), {}, inst.attribute};
        std::copy(inst.args.begin(), inst.args.end(), expression.args.begin());
        replacements.set(inst.result(), values.make(expression));
      } else {
        if (inst.op == Op::Branch) {
          const Expression condition = values.expression(inst.args[0]);
          if (condition.op == Op::Xor && function.equals(condition.args[1], 1)) {
            inst.args[0] = condition.args[0];
            std::swap(block.edges[0], block.edges[1]);
          }
        }
        values.keep(std::move(inst));
      }
    }
    for (Edge& edge : block.edges) {
      for (Value& arg : edge.args) arg = replacements.resolve(arg);
    }
  }
}

}  // namespace softwarp::ir
