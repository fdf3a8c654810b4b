// Follows what ptxas is seen to do; tests/differential/contraction.py has the evidence.
#include <optional>

#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"

namespace softwarp::ir {
namespace {

struct Product {
  Value a, b;
  Attribute mode;
  BlockId block;
  uint32_t sums = 0;       // that use it, and could fuse with it
  bool is_needed = false;  // in its rounded form
};

// A product, or the negation of one.
struct Term {
  Product* product = nullptr;
  bool is_negated = false;
};

bool is_sum(const Inst& inst) { return inst.op == Op::FAdd || inst.op == Op::FSub; }

class Contraction {
 public:
  explicit Contraction(Function& function)
      : function_(function), terms_(function.value_count()), fused_side_(terms_.size()) {}

  void run() {
    find_products();
    // Products with no other use go first.
    for (const uint32_t most_sums : {1U, UINT32_MAX}) {
      for (const Inst* sum : sums_) choose(*sum, most_sums);
    }
    rewrite(function_, [&](Rewriter& b, Inst& inst) {
      if (inst.op != Op::FMul && !is_sum(inst)) return false;
      auto mode = inst.attribute.as<FloatMode>();
      mode.contractible = false;
      inst.attribute = mode;
      if (const auto side = fused_side_[inst.result()]) fuse(b, inst, *side);
      return false;
    });
  }

 private:
  void find_products() {
    std::vector<uint32_t> other_uses = use_counts(function_);
    for (size_t b = 0; b < function_.blocks.size(); ++b) {
      for (const Inst& inst : function_.blocks[b].insts) {
        if (inst.op == Op::FMul && inst.attribute.as<FloatMode>().contractible) {
          products_[inst.result()] = {inst.args[0], inst.args[1], inst.attribute, block_id(b)};
          terms_[inst.result()].product = &products_[inst.result()];
        } else if (inst.op == Op::FNeg) {
          terms_[inst.result()] = {terms_[inst.args[0]].product, !terms_[inst.args[0]].is_negated};
          --other_uses[inst.args[0]];
        } else if (inst.op == Op::Note) {
          // Being watched must not change a result.
          for (const Value arg : inst.args) --other_uses[arg];
        } else if (is_sum(inst) && terms_[inst.args[0]].product != terms_[inst.args[1]].product) {
          sums_.push_back(&inst);
          for (const Value arg : inst.args) {
            Product* product = terms_[arg].product;
            if (!product || product->mode != inst.attribute || product->block != b) continue;
            ++product->sums;
            --other_uses[arg];
          }
        }
      }
    }
    for (size_t value = 0; value < terms_.size(); ++value) {
      if (terms_[value].product && other_uses[value]) terms_[value].product->is_needed = true;
    }
  }

  // Of two products, the one with fewer uses fuses, or else the first.
  void choose(const Inst& sum, uint32_t most_sums) {
    const auto fits = [&](const Product* product) {
      return product && !product->is_needed && product->sums <= most_sums;
    };
    Product* const products[] = {terms_[sum.args[0]].product, terms_[sum.args[1]].product};
    const bool side = !fits(products[0]) || (fits(products[1]) && products[1]->sums < products[0]->sums);
    if (fused_side_[sum.result()] || !fits(products[side])) return;
    fused_side_[sum.result()] = side;
    if (products[!side]) products[!side]->is_needed = true;
  }

  void fuse(Rewriter& b, Inst& sum, bool side) const {
    const auto negate_if = [&](bool condition, Value value) { return condition ? b.op(Op::FNeg, {value}) : value; };
    const bool subtracts = sum.op == Op::FSub;
    const auto [product, is_negated] = terms_[sum.args[side]];
    sum.args = {negate_if(is_negated != (subtracts && side), product->a), product->b,
                negate_if(subtracts && !side, sum.args[!side])};
    sum.op = Op::FFma;
  }

  Function& function_;
  std::unordered_map<Value, Product> products_;
  std::vector<Term> terms_;
  std::vector<const Inst*> sums_;
  std::vector<std::optional<bool>> fused_side_;  // for each sum's result
};

}  // namespace

void contract(Function& function) { Contraction(function).run(); }

}  // namespace softwarp::ir
