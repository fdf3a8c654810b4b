#include <algorithm>
#include <map>
#include <utility>

#include "ir/builder.hpp"
#include "ir/cfg.hpp"
#include "ir/passes/passes.hpp"
#include "ir/passes/waiting_loops.hpp"

namespace softwarp::ir {
namespace {

// Finds the loops that contain a poll, and whose exits depend on what polls give, through data or control.
class PollingLoops {
 public:
  PollingLoops(const Function& function, const Loops& loops, const Invariants& invariants)
      : function_(function),
        loops_(loops),
        invariants_(invariants),
        has_fence_(function.blocks.size()),
        has_barrier_(has_fence_),
        has_poll_(has_fence_),
        is_awaited_(has_fence_),
        is_polled_(function.value_count()) {
    for_each_inst([&](BlockId block, const Inst& inst) {
      if (inst.op == Op::Fence && loops.header(block) != kNoBlock) has_fence_[loops.header(block)] = true;
      if (inst.op != Op::Barrier && (inst.op != Op::Sync || inst.attribute != Collective::Meet)) return;
      for (BlockId loop = loops.header(block); loop != kNoBlock; loop = loops.outer(loop)) has_barrier_[loop] = true;
    });
    for_each_inst([&](BlockId block, const Inst& inst) {
      if (!polls(block, inst)) return;
      for (BlockId loop = loops.header(block); loop != kNoBlock; loop = loops.outer(loop)) has_poll_[loop] = true;
      for (unsigned i = 0; i < inst.result_count; ++i) mark(inst.result(i));
      // Such as nanosleep, which says outright that the loop waits.
      if (!inst.result_count) await(block, kNoBlock);
    });
    while (changed_) {
      changed_ = false;
      propagate();
    }
  }

  bool must_yield(BlockId header) const { return has_poll_[header] && is_awaited_[header]; }

 private:
  template <typename Visit>
  void for_each_inst(Visit visit) const {
    for (size_t b = 0; b < function_.blocks.size(); ++b) {
      for (const Inst& inst : function_.blocks[b].insts) visit(block_id(b), inst);
    }
  }

  static bool is_local(const Inst& inst, Op op) {
    return inst.op == op && inst.attribute.as<Access>().space == Space::Local;
  }

  // One thread may poll for all, and tell the others through memory between the barriers of the loop.
  bool is_shared_in_loop(BlockId block, const Inst& inst, Op op) const {
    if (inst.op != op || is_local(inst, op) || inst.attribute.as<Access>().invariant) return false;
    BlockId loop = loops_.header(block);
    while (loop != kNoBlock && !(has_barrier_[loop] && has_poll_[loop])) loop = loops_.outer(loop);
    return loop != kNoBlock;
  }

  bool is_in_polling_loop(BlockId block, const Inst& inst, Op op) const {
    return inst.op == op && polling_loop(block) != kNoBlock && !inst.attribute.as<Access>().invariant;
  }
  BlockId polling_loop(BlockId block) const {
    BlockId loop = loops_.header(block);
    while (loop != kNoBlock && !has_poll_[loop]) loop = loops_.outer(loop);
    return loop;
  }

  // A thread may also pass what it has polled to itself, through a place that it keeps for that.
  bool reads_back(BlockId block, const Inst& load) const {
    if (!is_in_polling_loop(block, load, Op::Load)) return false;
    const BlockId loop = polling_loop(block);
    const auto is_global = [](const Inst& access) { return access.attribute.as<Access>().space == Space::Global; };
    return std::ranges::any_of(polled_stores_, [&](const auto& entry) {
      const auto [store, store_block] = entry;
      if (!loops_.contains(loop, store_block)) return false;
      if (store->args[1] == load.args[1]) return true;
      const bool are_fixed = invariants_.holds(store->args[1], loop) && invariants_.holds(load.args[1], loop);
      return are_fixed && !(is_global(*store) && is_global(load));
    });
  }

  bool polls(BlockId block, const Inst& inst) const {
    if (loops_.header(block) == kNoBlock) return false;
    if (inst.op == Op::Routine) return effect(inst.attribute.as<RoutineUse>().id) == RoutineEffect::Polls;
    if (inst.op != Op::Load || is_local(inst, Op::Load)) return inst.op == Op::Atomic;
    const auto access = inst.attribute.as<Access>();
    return access.order != Order::Weak || (has_fence_[loops_.header(block)] && !access.invariant);
  }

  void mark(Value value) {
    changed_ |= !is_polled_[value];
    is_polled_[value] = true;
  }
  void mark_parameters(BlockId block) {
    for (const Value param : function_.blocks[block].params) mark(param);
  }

  // Polled values decide whether lanes get from one block to another, and so when they leave the loops between.
  void await(BlockId from, BlockId to) {
    for (BlockId loop = loops_.header(from); !loops_.contains(loop, to); loop = loops_.outer(loop)) {
      is_awaited_[loop] = true;
      mark_parameters(loop);
    }
  }

  void raise(bool& flag) {
    changed_ |= !flag;
    flag = true;
  }

  void propagate() {
    size_t rejoin = 0;  // the blocks before this one run or not as polled values decide
    for (size_t b = 0; b < function_.blocks.size(); ++b) {
      const Block& block = function_.blocks[b];
      bool is_decided = b < rejoin;
      for (const Inst& inst : block.insts) {
        const bool depends =
            std::any_of(inst.args.begin(), inst.args.end(), [&](Value arg) { return is_polled_[arg]; });
        if (depends || is_decided) {
          if (is_local(inst, Op::Store)) raise(locals_are_polled_);
          if (is_shared_in_loop(block_id(b), inst, Op::Store)) raise(memory_is_polled_);
          if (is_in_polling_loop(block_id(b), inst, Op::Store) && !is_local(inst, Op::Store))
            changed_ |= polled_stores_.try_emplace(&inst, block_id(b)).second;
        }
        if (&inst == &block.terminator()) is_decided |= depends;
        const bool reads_polled = (locals_are_polled_ && is_local(inst, Op::Load)) ||
                                  (memory_is_polled_ && is_shared_in_loop(block_id(b), inst, Op::Load)) ||
                                  reads_back(block_id(b), inst);
        if (!depends && !reads_polled) continue;
        for (unsigned i = 0; i < inst.result_count; ++i) mark(inst.result(i));
      }
      if (is_decided && block.terminator().op == Op::ExitIf) await(block_id(b), kNoBlock);
      for (const Edge& edge : block.edges) {
        for (size_t i = 0; i < edge.args.size(); ++i) {
          if (is_polled_[edge.args[i]]) mark(function_.blocks[edge.to].params[i]);
        }
        if (!is_decided || edge.to <= b) continue;
        rejoin = std::max<size_t>(rejoin, edge.to);
        mark_parameters(edge.to);
        await(block_id(b), edge.to);
      }
    }
  }

  const Function& function_;
  const Loops& loops_;
  const Invariants& invariants_;
  std::map<const Inst*, BlockId> polled_stores_;  // in loops that poll
  std::vector<bool> has_fence_;
  std::vector<bool> has_barrier_;
  std::vector<bool> has_poll_;
  std::vector<bool> is_awaited_;
  std::vector<bool> is_polled_;
  bool locals_are_polled_ = false;
  bool memory_is_polled_ = false;
  bool changed_ = false;
};

// While lanes keep leaving, as they do in a compare-and-swap loop, the warp stays together.
void insert_yield(Function& function, BlockId header, BlockId latch, Wait::Kind kind) {
  const Value entered = function.new_value(Type::B32);
  std::vector<Inst>& first = function.blocks[header].insts;
  first.insert(first.begin(), Inst{Op::ActiveMask, 1, entered, first[0].site, {}, {}});

  Edge back = function.blocks[latch].edges[0];
  Builder b(function, latch);
  b.set_site(function.blocks[latch].terminator().site);
  function.blocks[latch].insts.pop_back();
  const BlockId yield = function.new_block();
  const BlockId resume = function.new_block();
  const BlockId again = function.new_block();
  b.branch(b.eq(b.op(Op::ActiveMask, {}), entered), yield, again);
  b.move_to(yield);
  b.effect(Op::Suspend, {}, Wait{.kind = kind});
  function.blocks[yield].edges = {{resume, {}}};
  b.move_to(resume);
  b.jump(again);
  b.move_to(again);
  b.jump(header, std::move(back.args));
}

}  // namespace

void insert_yields(Function& function) {
  const Loops loops(function);
  const Invariants invariants(function);
  const PollingLoops polling(function, loops, invariants);
  std::vector<std::pair<BlockId, Wait::Kind>> waits;
  for (auto id = block_id(0); id < function.blocks.size(); id = block_id(id + 1)) {
    if (polling.must_yield(id)) waits.emplace_back(id, kind_of_wait(function, loops, invariants, id));
  }
  for (const auto& [header, kind] : waits) insert_yield(function, header, loops.latch(header), kind);
  if (!waits.empty()) order_blocks(function);
}

}  // namespace softwarp::ir
