#include "jit/passes/plan.hpp"

#include <gmock/gmock.h>

#include "ir/text.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using ir::Op;

Plan plan_of(const std::string& body, Tier tier = Tier::Full) {
  return plan_kernel(ir::parse("function kernel\n" + body).functions[0], {.block = {64, 1, 1}}, {}, tier);
}

const ir::Inst& only(const Plan& plan, Op op) {
  std::vector<const ir::Inst*> found;
  for (const ir::Block& block : plan.function.blocks) {
    for (const ir::Inst& inst : block.insts) {
      if (inst.op == op) found.push_back(&inst);
    }
  }
  EXPECT_EQ(found.size(), 1);
  return *found.at(0);
}

TEST(AssignSlots, OnlyWhatOutlivesABarrierGetsOne) {
  const Plan plan = plan_of(R"(b0:
      %x:b32 = special.thread_x
      %at:b32 = shl %x, 2:b32
      %loaded:b32 = load.shared.bytes4 1:b1, %at
      %brief:b32 = fmul %loaded, %loaded
      %kept:b32 = fsqrt %brief
      %none:b32 = barrier 0:b32, 0:b32, 0:b1
      store.shared.bytes4 1:b1, %at, %kept
      exit)");
  EXPECT_TRUE(plan.slots[only(plan, Op::FSqrt).result()]);
  EXPECT_FALSE(plan.slots[only(plan, Op::FMul).result()]);
  EXPECT_LT(plan.frame_bytes, 2 * 4 * kWarpSize);
  EXPECT_EQ(plan.points.size(), 2);
}

TEST(Rematerialize, AScalarPlusATableIsAddedAgainWhereItIsUsed) {
  ir::Unit unit = ir::parse(R"(function kernel
    b0:
      %start:b32 = param.bytes4
      %x:b32 = special.thread_x
      %cheap:b32 = add %start, %x
      %dear:b32 = mul %start, %x
      jump b1
    b1:
      store.shared.bytes4 1:b1, %cheap, %dear
      exit)");
  ir::Function& kernel = unit.functions[0];
  specialize(kernel, {.block = {64, 1, 1}});
  std::vector<bool> is_uniform(kernel.value_count());
  is_uniform[kernel.blocks[0].insts[0].result()] = true;
  rematerialize(kernel, is_uniform);
  std::vector<Op> ops;
  for (const ir::Inst& inst : kernel.blocks[1].insts) ops.push_back(inst.op);
  EXPECT_THAT(ops, testing::ElementsAre(Op::Add, Op::Store, Op::Exit));
}

// Twelve values in four parts are three times what the registers hold.
TEST(Schedule, FinishesOnePartBeforeTheNextWhereAllWouldSpill) {
  constexpr int kValues = 12;
  std::string body =
      "b0:\n%x:b32 = special.thread_x\n%at:b32 = shl %x, 2:b32\n%v0:b32 = load.shared.bytes4 1:b1, %at\n";
  for (int i = 1; i <= kValues; ++i) body += fmt::format("%v{0}:b32 = fmul %v{1}, %v{1}\n", i, i - 1);
  body += fmt::format("%s{0}:b32 = fsqrt %v{0}\n", kValues);
  for (int i = kValues - 1; i >= 0; --i) body += fmt::format("%s{0}:b32 = fadd %s{1}, %v{0}\n", i, i + 1);
  const Plan plan = plan_of(body + "store.shared.bytes4 1:b1, %at, %s0\nexit");

  int held = 0;
  int most_held = 0;
  unsigned products = 0;
  for (const Turn& turn : schedule(plan, ir::BlockId(0))) {
    held += int{turn.inst->op == Op::FMul} - int{turn.inst->op == Op::FAdd};
    most_held = std::max(most_held, held);
    if (turn.inst->op == Op::FMul) products += turn.part == Turn::kEachPart ? plan.machine.parts() : 1;
  }
  EXPECT_EQ(products, kValues * plan.machine.parts());
  EXPECT_LT(most_held, 3 * kValues);
}

TEST(QuickTier, LoopsOverThePartsAndPassesVectorsOnTheStack) {
  const Plan plan = plan_of(R"(b0:
%x:b32 = special.thread_x
%at:b32 = shl %x, 2:b32
%a:b32 = load.shared.bytes4 1:b1, %at
%b:b32 = fmul %a, %a
%c:b32 = fadd %b, %a
%p:b1 = lt_u %c, 7:b32
branch %p, b1, b2
b1:
store.shared.bytes4 1:b1, %at, %c
jump b2
b2:
exit)",
                            Tier::Quick);
  int arithmetic = 0;
  for (const Turn& turn : schedule_compactly(plan, ir::BlockId(0))) {
    if (turn.inst->op != Op::FMul && turn.inst->op != Op::FAdd) continue;
    ++arithmetic;
    EXPECT_EQ(turn.part, Turn::kEachPart);
    EXPECT_EQ(plan.is_on_stack(plan.slots[turn.inst->result()]), turn.inst->op == Op::FAdd);
  }
  EXPECT_EQ(arithmetic, 2);
  EXPECT_EQ(plan.frame_bytes, 0);
  EXPECT_EQ(plan.stack_bytes, 4 * ir::kWarpSize);
}

}  // namespace
}  // namespace softwarp::jit
