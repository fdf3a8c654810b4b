// Which values are alike across a warp, and where lanes wait for each other: each depends on the other.
//
// Lanes run the blocks in order, and those that a branch sends further on wait until the others get there. The places
// where they may wait are Diamos and others' thread frontiers ("SIMD Re-Convergence at Thread Frontiers").
//
//   b0: branch x < n, b1, b2     diverges, since x has a shape but is not uniform
//   b1: jump b3(1)               lanes may be waiting at b2
//   b2: jump b3(2)               those from b1 may be waiting at b3
//   b3(%v): ...                  nobody waits, so it needs no mask; %v has no shape, since b2's lanes join others
//
// Were the condition uniform, no lane would wait anywhere, and %v would be uniform too.
#pragma once

#include <deque>
#include <vector>

#include "ir/cfg.hpp"
#include "jit/compiler.hpp"
#include "jit/passes/shape.hpp"

namespace softwarp::jit {

struct Flow {
  // For each block, where other lanes may be waiting while it runs, in rising order.
  std::vector<std::vector<ir::BlockId>> waiting;
  std::vector<bool> diverges;  // at its terminator
  // Before this block, no lane has exited or suspended apart from the others.
  ir::BlockId first_thinned = ir::kNoBlock;
  // From this block on, the warp may be running in several strands.
  ir::BlockId first_split = ir::kNoBlock;

  bool is_full(ir::BlockId block) const { return block < first_thinned && waiting[block].empty(); }
  bool may_wait_at(ir::BlockId block, ir::BlockId place) const;
};

// For a function whose loops are closed.
class Analysis {
 public:
  Analysis(const ir::Function& function, const Specialization& specialization);

  // Null for a value with no shape, which only its vector form can give.
  const Shape* shape(ir::Value value) const { return value < shapes_.size() ? shapes_[value] : nullptr; }
  bool is_uniform(ir::Value value) const { return shape(value) && shape(value)->is_uniform(); }
  uint64_t possible_ones(ir::Value value) const { return ones_[value]; }

  Flow flow;

 private:
  void visit(ir::BlockId id);
  void visit(const ir::Inst& inst);
  void follow_edges(ir::BlockId id);
  void wait_after(std::vector<ir::BlockId> candidates, std::initializer_list<ir::BlockId> targets);
  void find_splits(const Specialization& specialization);
  void update(ir::Value value, const Shape* shape);
  const Shape* keep(ir::Value value, Shape shape);

  const ir::Function& function_;
  std::vector<uint64_t> ones_;
  ShapeContext context_;
  std::deque<Shape> storage_;
  const Shape uniform_{};
  std::vector<const Shape*> shapes_;
  std::vector<uint32_t> changed_in_;  // the round in which each value last changed; 0 if it has no shape yet
  uint32_t round_ = 1;
  bool changed_ = true;
};

// Whether an instruction that is not lanewise gives all lanes the same, given which of its operands do.
template <typename IsUniform>
bool gives_uniform(const ir::Function& function, const ir::Inst& inst, IsUniform is_uniform) {
  using ir::Op;
  const auto operand = [&](size_t index) -> bool { return is_uniform(inst.args[index]); };
  const auto collective = inst.attribute.as<ir::Collective>();
  switch (inst.op) {
    case Op::Special:
    case Op::Param:
    case Op::Symbol:
    case Op::ActiveMask:
    case Op::Vote:
    case Op::Wrapped:
    case Op::Surely:
    case Op::Present: return true;
    case Op::Table:
      return Shape::of_table(function.tables[inst.attribute.bits()], function.type(inst.result())).is_uniform();
    case Op::Unstash: return !inst.args.empty();
    case Op::Load: return operand(0) && operand(1);
    case Op::LoadLanes: return operand(0) && function.layouts[inst.attribute.bits()].has_one_address();
    case Op::Permute: return operand(0) || operand(1);
    case Op::Sync:
      if (collective == ir::Collective::Shuffle) return operand(1) || operand(2);
      [[fallthrough]];
    case Op::Combine: return operand(0) && collective != ir::Collective::Match;
    case Op::Barrier: return operand(0);
    default: return false;
  }
}

}  // namespace softwarp::jit
