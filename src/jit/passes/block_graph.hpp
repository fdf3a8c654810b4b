// What depends on what within a block, part by part.
#pragma once

#include <vector>

#include "ir/mma_layout.hpp"
#include "jit/passes/plan.hpp"

namespace softwarp::jit {

// Parts of instructions, numbered in the order as written. An instruction that is not split has just its part 0.
using Node = uint32_t;
using Nodes = std::vector<Node>;

class BlockGraph {
 public:
  BlockGraph(const Plan& plan, ir::BlockId block)
      : plan(plan), block(block), insts(plan.function.blocks[block].insts), parts(plan.machine.parts()) {}

  const Plan& plan;
  const ir::BlockId block;
  const std::vector<ir::Inst>& insts;
  const unsigned parts;

  const ir::Inst& inst_of(Node node) const { return insts[node / parts]; }
  Node node_of(size_t index, unsigned part) const { return index * parts + (is_split(insts[index]) ? part : 0); }

  bool is_local(ir::Value value) const {
    const ir::Inst* maker = plan.definitions[value].inst;
    return maker >= insts.data() && maker < insts.data() + insts.size() && !plan.is_free(value);
  }
  size_t index_of(ir::Value local) const { return plan.definitions[local].inst - insts.data(); }

  const ir::Layout& layout_of(const ir::Inst& access) const { return plan.function.layouts[access.attribute.bits()]; }
  bool has_parts(const ir::Inst& inst) const { return plan.is_inlined(inst) && !plan.is_uniform[inst.result()]; }
  bool can_wait(const ir::Inst& inst) const;
  bool is_split(const ir::Inst& inst) const { return can_wait(inst) && has_parts(inst); }

  // Whether it is a load that gives every part the same, and so is made once.
  bool repeats(const ir::Inst& inst) const;
  // Whether the code of part 0 can serve in a loop over the parts.
  bool may_loop(const ir::Inst& inst) const;

  // Calls visit(Value, part) on what a node reads.
  template <typename Visit>
  void for_each_operand(Node node, Visit visit) const {
    using ir::Fragment;
    const ir::Inst& inst = inst_of(node);
    for (size_t i = 0; i < inst.args.size(); ++i) {
      bool needs_all = !is_split(inst) || (inst.op == ir::Op::Permute && i == 0);
      if (inst.op == ir::Op::Mma) {
        const auto shape = inst.attribute.as<ir::MmaShape>();
        needs_all |= i - Fragment{shape, Fragment::A}.registers() < Fragment{shape, Fragment::B}.registers();
      }
      for (unsigned part = 0; part < parts; ++part) {
        if (needs_all || part == node % parts) visit(inst.args[i], part);
      }
    }
  }

  // Appends the nodes and all that they need and that is not placed yet, as written.
  void add_slice(Nodes pending, std::vector<bool>& is_placed, Nodes& order) const;

  // If each part's addresses are those of the one before plus a constant.
  std::optional<int64_t> step_between_parts(const ir::Inst& access) const;
};

// How often a vector would be loaded or spilled, if registers held those that are needed soonest.
size_t count_traffic(const BlockGraph& graph, const Nodes& order);
// For how many cycles a processor that looks only so far ahead would find nothing ready to do.
size_t count_stalls(const BlockGraph& graph, const Nodes& order);

}  // namespace softwarp::jit
