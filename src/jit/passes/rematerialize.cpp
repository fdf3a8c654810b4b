#include <algorithm>
#include <unordered_map>

#include "ir/rewrite.hpp"
#include "jit/passes/accesses.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

class Rematerializer {
 public:
  Rematerializer(Function& function, const std::vector<bool>& is_uniform)
      : function_(function), is_uniform_(is_uniform), defined_(definitions(function)) {
    for (const Block& block : function.blocks) {
      for (const Inst& inst : block.insts) {
        if (is_cheap(inst)) cheap_.emplace(inst.result(), inst);
      }
    }
  }

  // A branch's predicate is then computed only by warps that take no shortcut.
  void run() {
    rewrite(function_, [&](Rewriter& b, Inst& inst) {
      const bool branches = inst.op == Op::Branch || inst.op == Op::ExitIf;
      for (Value& arg : inst.args) arg = branches || b.type(arg) != Type::B1 ? make_here(b, arg, kMaxDepth) : arg;
      return false;
    });
  }

 private:
  static constexpr unsigned kMaxDepth = 8;

  bool is_table(Value value) const { return defined_[value].inst && defined_[value].inst->op == Op::Table; }

  bool is_cheap(const Inst& inst) const {
    if (info(inst.op).effect != Effect::Lanewise || is_uniform_[inst.result()]) return false;
    const auto is_free = [&](Value arg) { return is_uniform_[arg] || is_table(arg); };
    if (inst.op == Op::Add) {
      return std::ranges::all_of(inst.args, is_free) ||
             (cheap_.contains(inst.args[0]) && function_.is_constant(inst.args[1]));
    }
    const bool is_logic =
        (inst.op == Op::And || inst.op == Op::Or || inst.op == Op::Xor) && function_.type(inst.result()) == Type::B1;
    return (is_logic || is_order(inst.op)) &&
           std::ranges::all_of(inst.args, [&](Value arg) { return is_free(arg) || cheap_.contains(arg); });
  }

  Value make_here(Rewriter& b, Value value, unsigned depth) {
    if (!depth || !cheap_.contains(value) || defined_[value].block == b.block()) return value;
    auto& [home, copy] = copies_.try_emplace(value, kNoBlock, value).first->second;
    if (home == b.block()) return copy;
    Inst again = cheap_[value];
    for (Value& arg : again.args) arg = make_here(b, arg, depth - 1);
    home = b.block();
    return copy = b.emit_like(again)[0];
  }

  Function& function_;
  const std::vector<bool>& is_uniform_;
  std::vector<Definition> defined_;
  std::unordered_map<Value, Inst> cheap_;
  std::unordered_map<Value, std::pair<BlockId, Value>> copies_;  // the latest of each
};

}  // namespace

void rematerialize(Function& function, const std::vector<bool>& is_uniform) {
  Rematerializer(function, is_uniform).run();
}

}  // namespace softwarp::jit
