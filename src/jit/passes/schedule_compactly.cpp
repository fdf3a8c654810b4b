// LLVM's time goes by the length of the code. So all that can be is written once, in loops over the parts, and scalar
// code goes before the loop that it would interrupt.
#include <algorithm>

#include "jit/passes/block_graph.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

class CompactScheduler : BlockGraph {
 public:
  using BlockGraph::BlockGraph;

  std::vector<Turn> run() {
    for (const Inst& inst : std::span(insts).first(insts.size() - 1)) {
      if (inst.result_count && plan.is_free(inst.result())) continue;
      if (may_loop(inst) || is_local_store(inst)) {
        loop_.push_back(&inst);
        continue;
      }
      if (!may_go_first(inst)) end_loop();
      append(inst);
    }
    end_loop();
    return std::move(turns_);
  }

 private:
  // No other lane can see when such a store is made.
  bool is_local_store(const Inst& inst) const {
    if (inst.op != Op::StoreLanes) return false;
    const Layout& layout = layout_of(inst);
    return layout.access.space == Space::Local && layout.narrow_indexes.empty() && step_between_parts(inst);
  }

  bool may_go_first(const Inst& inst) const {
    if (!std::ranges::all_of(inst.args, [&](Value arg) -> bool { return plan.is_uniform[arg]; })) return false;
    if (inst.op == Op::LoadLanes)
      return plan.is_uniform[inst.result()] && can_wait(inst) && layout_of(inst).access.space != Space::Local;
    return inst.op == Op::Trap || info(inst.op).effect == Effect::Lanewise;
  }

  void end_loop() {
    constexpr size_t kWorthLooping = 3;
    for (const Inst* inst : loop_) {
      if (loop_.size() < kWorthLooping) {
        append(*inst);
      } else {
        turns_.push_back({inst, Turn::kEachPart});
      }
    }
    loop_.clear();
  }

  void append(const Inst& inst) {
    for (unsigned part = 0; part < (has_parts(inst) ? parts : 1); ++part) turns_.push_back({&inst, part});
  }

  std::vector<const Inst*> loop_;
  std::vector<Turn> turns_;
};

}  // namespace

std::vector<Turn> schedule_compactly(const Plan& plan, BlockId block) { return CompactScheduler(plan, block).run(); }

}  // namespace softwarp::jit
