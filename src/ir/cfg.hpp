// Facts about a function's control flow, and edits to it.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/ir.hpp"

namespace softwarp::ir {

constexpr auto kNoBlock = BlockId(UINT32_MAX);

inline BlockId block_id(size_t index) { return BlockId(index); }

// For each block, one entry for each edge that leads to it.
std::vector<std::vector<BlockId>> predecessors(const Function& function);

// The reachable blocks, each before those that it reaches except over a back edge.
std::vector<BlockId> reverse_postorder(const Function& function);

class Dominators {
 public:
  explicit Dominators(const Function& function);

  bool is_reachable(BlockId block) const { return parent_[block] != kNoBlock; }
  BlockId parent(BlockId block) const { return parent_[block]; }
  const std::vector<BlockId>& children(BlockId block) const { return children_[block]; }
  bool dominates(BlockId a, BlockId b) const { return enter_[a] <= enter_[b] && enter_[b] < enter_[a] + size_[a]; }

 private:
  std::vector<BlockId> parent_;
  std::vector<std::vector<BlockId>> children_;
  std::vector<uint32_t> enter_;
  std::vector<uint32_t> size_;
};

// The loops of a function in the form that order_blocks gives: each is the blocks from its header to its latch.
class Loops {
 public:
  explicit Loops(const Function& function);

  // The header of the innermost loop around a block, or kNoBlock.
  BlockId header(BlockId block) const { return header_[block]; }
  BlockId outer(BlockId header) const { return outer_[header]; }
  BlockId latch(BlockId header) const { return latch_[header]; }
  bool is_header(BlockId block) const { return header_[block] == block; }
  // kNoBlock, as a header, stands for the whole function.
  bool contains(BlockId header, BlockId block) const {
    return header == kNoBlock || (header <= block && block <= latch_[header]);
  }

 private:
  std::vector<BlockId> header_;
  std::vector<BlockId> outer_;
  std::vector<BlockId> latch_;
};

// Where each value is made. `inst` is null for parameters and constants. Edits to the function invalidate it.
struct Definition {
  BlockId block = kNoBlock;
  const Inst* inst = nullptr;
};
std::vector<Definition> definitions(const Function& function);

std::vector<uint32_t> use_counts(const Function& function);

// Calls visit(Value&) on the operands of a block's instructions and edges.
template <typename AnyBlock, typename Visit>
void for_each_use(AnyBlock& block, Visit visit) {
  for (auto& inst : block.insts) {
    for (auto& arg : inst.args) visit(arg);
  }
  for (auto& edge : block.edges) {
    for (auto& arg : edge.args) visit(arg);
  }
}

// Removes the parameters for which keep(Value) is false, and their arguments.
template <typename Keep>
void retain_parameters(Function& function, Keep keep) {
  for (Block& block : function.blocks) {
    for (Edge& edge : block.edges) {
      const std::vector<Value>& params = function.blocks[edge.to].params;
      size_t kept = 0;
      for (size_t i = 0; i < params.size(); ++i) {
        if (keep(params[i])) edge.args[kept++] = edge.args[i];
      }
      edge.args.resize(kept);
    }
  }
  for (Block& block : function.blocks) std::erase_if(block.params, [&](Value param) { return !keep(param); });
}

// Values that stand for others, until apply() rewrites their uses.
class Replacements {
 public:
  void set(Value old_value, Value new_value);
  Value resolve(Value value);
  void apply(Function& function);

 private:
  std::vector<Value> map_;
};

// Keeps just these blocks, in this order.
void renumber_blocks(Function& function, const std::vector<BlockId>& order);
void remove_unreachable_blocks(Function& function);

}  // namespace softwarp::ir
