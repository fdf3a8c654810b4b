#include "ir/liveness.hpp"

#include "ir/cfg.hpp"

namespace softwarp::ir {
namespace {

bool ends_with(const std::vector<BlockId>& list, size_t block) { return !list.empty() && list.back() == block; }

}  // namespace

std::vector<VariableUses> variable_uses(const Function& function) {
  std::vector<VariableUses> all(function.variables.size());
  for (size_t b = 0; b < function.blocks.size(); ++b) {
    for (const Inst& inst : function.blocks[b].insts) {
      if (inst.op != Op::Read && inst.op != Op::Write) continue;
      VariableUses& uses = all[inst.attribute.bits()];
      std::vector<BlockId>& list = inst.op == Op::Write ? uses.writers : uses.readers;
      if (!ends_with(uses.writers, b) && !ends_with(list, b)) list.push_back(block_id(b));
    }
  }
  return all;
}

LiveRanges::LiveRanges(const Function& function)
    : predecessors_(predecessors(function)), live_(function.blocks.size()), written_(live_) {}

const std::vector<BlockId>& LiveRanges::find(const VariableUses& uses) {
  ++round_;
  for (const BlockId block : uses.writers) written_[block] = round_;
  for (const BlockId block : uses.readers) live_[block] = round_;
  found_ = uses.readers;
  for (size_t next = 0; next < found_.size(); ++next) {
    for (const BlockId pred : predecessors_[found_[next]]) {
      if (live_[pred] == round_ || written_[pred] == round_) continue;
      live_[pred] = round_;
      found_.push_back(pred);
    }
  }
  return found_;
}

std::vector<std::vector<Value>> live_in_values(const Function& function) {
  const std::vector<Definition> defined = definitions(function);
  std::vector<VariableUses> uses(function.value_count());
  for (size_t b = 0; b < function.blocks.size(); ++b) {
    for_each_use(function.blocks[b], [&](Value value) {
      if (function.is_constant(value) || defined[value].block == b || ends_with(uses[value].readers, b)) return;
      uses[value].writers = {defined[value].block};
      uses[value].readers.push_back(block_id(b));
    });
  }
  std::vector<std::vector<Value>> live(function.blocks.size());
  LiveRanges ranges(function);
  for (size_t value = 0; value < uses.size(); ++value) {
    for (const BlockId block : ranges.find(uses[value])) live[block].push_back(Value(value));
  }
  return live;
}

}  // namespace softwarp::ir
