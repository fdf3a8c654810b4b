#include <optional>

#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"

namespace softwarp::ir {
namespace {

struct Product {
  Value a, b;
  Attribute mode;
  BlockId block;
  Value origin;  // the FMul's result, of which this may be the negation
  bool is_negated;
};

bool is_sum(const Inst& inst) { return inst.op == Op::FAdd || inst.op == Op::FSub; }

}  // namespace

void contract(Function& function) {
  std::vector<std::optional<Product>> products(function.value_count());
  std::vector<uint32_t> fusible_uses(function.value_count());
  for (size_t b = 0; b < function.blocks.size(); ++b) {
    for (const Inst& inst : function.blocks[b].insts) {
      if (inst.op == Op::FMul && inst.attribute.as<FloatMode>().contractible) {
        products[inst.result()] = {inst.args[0], inst.args[1], inst.attribute, block_id(b), inst.result(), false};
      } else if (inst.op == Op::FNeg && products[inst.args[0]]) {
        products[inst.result()] = products[inst.args[0]];
        products[inst.result()]->is_negated ^= true;
        ++fusible_uses[inst.args[0]];
      } else if (is_sum(inst) && inst.args[0] != inst.args[1]) {
        for (const Value arg : inst.args) {
          fusible_uses[arg] += products[arg] && products[arg]->mode == inst.attribute && products[arg]->block == b;
        }
      }
    }
  }
  const std::vector<uint32_t> uses = use_counts(function);
  std::vector<bool> is_needed(uses.size());
  for (size_t value = 0; value < uses.size(); ++value) {
    if (products[value] && fusible_uses[value] != uses[value]) is_needed[products[value]->origin] = true;
  }

  rewrite(function, [&](Rewriter& b, Inst& inst) {
    for (size_t side = 0; side < 2 && is_sum(inst); ++side) {
      const std::optional<Product>& product = products[inst.args[side]];
      if (!product || is_needed[product->origin]) continue;
      const auto negate_if = [&](bool condition, Value value) { return condition ? b.op(Op::FNeg, {value}) : value; };
      const bool subtracts = inst.op == Op::FSub;
      inst.args = {negate_if(product->is_negated != (subtracts && side == 1), product->a), product->b,
                   negate_if(subtracts && side == 0, inst.args[1 - side])};
      inst.op = Op::FFma;
      inst.attribute = FloatMode{.ftz = inst.attribute.as<FloatMode>().ftz};
    }
    return false;
  });
}

}  // namespace softwarp::ir
