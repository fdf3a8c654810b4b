#pragma once

#include <vector>

#include "ir/builder.hpp"
#include "ir/cfg.hpp"

namespace softwarp::ir {

class Rewriter : public Builder {
 public:
  using Builder::Builder;

  // Takes effect when the whole function has been visited.
  void replace(Value old_value, Value new_value) { replacements.set(old_value, new_value); }

  // Appends a copy of an instruction, with new results.
  std::vector<Value> emit_like(const Inst& inst) {
    std::vector<Type> results;
    for (unsigned i = 0; i < inst.result_count; ++i) results.push_back(type(inst.result(i)));
    return emit(inst.op, results, inst.args, inst.attribute);
  }

  Replacements replacements;
};

// Calls visit(Rewriter&, Inst&) on each instruction, with the builder just before it. The visitor may change the
// instruction, and returns true to drop it. If it moves the builder to a new block, the old block goes on there.
template <typename Visit>
void rewrite(Function& function, Visit visit) {
  Rewriter rewriter(function);
  for (size_t b = 0, count = function.blocks.size(); b < count; ++b) {
    std::vector<Inst> insts = std::move(function.blocks[b].insts);
    std::vector<Edge> edges = std::move(function.blocks[b].edges);
    function.blocks[b].insts.reserve(insts.size());
    rewriter.move_to(block_id(b));
    for (Inst& inst : insts) {
      rewriter.set_site(inst.site);
      if (!visit(rewriter, inst)) function.blocks[rewriter.block()].insts.push_back(std::move(inst));
    }
    function.blocks[rewriter.block()].edges = std::move(edges);
  }
  rewriter.replacements.apply(function);
}

}  // namespace softwarp::ir
