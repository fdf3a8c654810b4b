#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"

namespace softwarp::ir {
namespace {

// Posts the instruction's operands, suspends, and goes on in a new block with what the scheduler answers.
Value suspend(Rewriter& b, const Inst& inst, Wait wait, size_t first_posted, size_t end_posted) {
  for (size_t i = first_posted; i < end_posted; ++i) {
    const bool is_value = inst.op == Op::Sync && i == 1;
    b.effect(Op::Post, {b.resize(inst.args[i], is_value ? Type::B64 : Type::B32)}, i);
  }
  const BlockId resume = b.function().new_block();
  b.effect(Op::Suspend, {}, wait);
  b.function().blocks[b.block()].edges = {{resume, {}}};
  b.move_to(resume);
  return b.op(Op::Collect, {});
}

Value exchange_in_place(Rewriter& b, const Inst& sync) {
  const Value members = sync.args[0];
  const Value value = sync.args[1];
  switch (sync.attribute.as<Collective>()) {
    case Collective::Meet:
    case Collective::Align: return b.u32(0);
    case Collective::Shuffle: return b.op(Op::Permute, {value, sync.args[2]});
    case Collective::Ballot: return b.bit_and(b.op(Op::Vote, {value}), members);
    case Collective::Match:
    case Collective::Add:
    case Collective::MinS:
    case Collective::MinU:
    case Collective::MaxS:
    case Collective::MaxU:
    case Collective::And:
    case Collective::Or:
    case Collective::Xor: break;
  }
  return b.op(Op::Combine, {members, value}, sync.attribute);
}

Value exchange(Rewriter& b, const Inst& sync) {
  Function& function = b.function();
  const BlockId together = function.new_block();
  const BlockId apart = function.new_block();
  const BlockId after = function.new_block();
  const auto collective = sync.attribute.as<Collective>();
  b.branch(b.op(Op::Present, {sync.args[0]}, collective), together, apart);
  b.move_to(together);
  b.jump(after, {exchange_in_place(b, sync)});
  b.move_to(apart);
  const size_t operands = !gives_value(collective) ? 1 : collective == Collective::Shuffle ? 3 : 2;
  b.jump(after, {suspend(b, sync, {.kind = Wait::Kind::Warp, .collective = collective}, 0, operands)});
  b.move_to(after);
  return function.blocks[after].params.emplace_back(function.new_value(Type::B32));
}

Value wait_at_barrier(Rewriter& b, const Inst& barrier) {
  const Wait wait{.kind = Wait::Kind::Block,
                  .barrier = barrier.attribute.as<BarrierMode>(),
                  .whole_block = b.function().equals(barrier.args[0], 0) && b.function().equals(barrier.args[1], 0)};
  return suspend(b, barrier, wait, wait.whole_block ? 2 : 0, wait.barrier.kind == BarrierKind::Count ? 3 : 2);
}

}  // namespace

void expand_waits(Function& function, BlockId first_unsure) {
  rewrite(function, [&](Rewriter& b, const Inst& inst) {
    if (inst.op == Op::Barrier) b.replace(inst.result(), wait_at_barrier(b, inst));
    if (inst.op == Op::Sync)
      b.replace(inst.result(), b.block() < first_unsure ? exchange_in_place(b, inst) : exchange(b, inst));
    return inst.op == Op::Barrier || inst.op == Op::Sync;
  });
  order_blocks(function);
}

}  // namespace softwarp::ir
