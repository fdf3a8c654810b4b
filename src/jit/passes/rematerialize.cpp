#include <unordered_map>
#include <utility>

#include "ir/rewrite.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {

using namespace ir;

void rematerialize(Function& function, const std::vector<bool>& is_uniform) {
  const std::vector<Definition> defined = definitions(function);
  const auto is_table = [&](Value value) { return defined[value].inst && defined[value].inst->op == Op::Table; };
  std::unordered_map<Value, Inst> cheap;
  for (const Block& block : function.blocks) {
    for (const Inst& inst : block.insts) {
      if (inst.op != Op::Add || is_uniform[inst.result()]) continue;
      const Value a = inst.args[0];
      const Value b = inst.args[1];
      if ((is_uniform[a] && is_table(b)) || (is_uniform[b] && is_table(a))) cheap.emplace(inst.result(), inst);
    }
  }

  std::unordered_map<Value, std::pair<BlockId, Value>> copies;
  rewrite(function, [&](Rewriter& b, Inst& inst) {
    for (Value& arg : inst.args) {
      if (!cheap.contains(arg) || defined[arg].block == b.block()) continue;
      auto& [home, copy] = copies.try_emplace(arg, kNoBlock, arg).first->second;
      if (home != b.block()) copy = b.emit_like(cheap[arg])[0];
      home = b.block();
      arg = copy;
    }
    return false;
  });
}

}  // namespace softwarp::jit
