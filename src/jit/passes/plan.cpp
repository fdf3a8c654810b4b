#include "jit/passes/plan.hpp"

#include <algorithm>

#include "ir/float_modes.hpp"
#include "jit/passes/passes.hpp"
#include "jit/passes/pipeline.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

// With few accesses, a warp does too much else between them for the processor to run ahead to the next warp's.
bool gains_by_prefetching(const Function& function, const Block& block) {
  constexpr int kMaxAccesses = 10;
  return std::ranges::count_if(block.insts, [&](const Inst& inst) {
           return (inst.op == Op::LoadLanes || inst.op == Op::StoreLanes) &&
                  function.layouts[inst.attribute.bits()].access.space == Space::Global;
         }) <= kMaxAccesses;
}

// Whether blocks are tiles of a larger array, which each warp crosses once. Running one row of their threads at a time
// then walks memory in its order.
bool walks_rows(const Plan& plan) {
  constexpr int64_t kMaxSpan = 1024;  // of a warp's bytes, if they lie along a row
  const auto lies_along_row = [](const Layout& layout) {
    const auto [least, most] = std::ranges::minmax(layout.offset);
    if (layout.access.space == Space::Global) return !layout.index_scale && most - least <= kMaxSpan;
    return layout.access.space != Space::Shared;
  };
  return std::ranges::all_of(plan.loop_headers, [](BlockId header) { return header == kNoBlock; }) &&
         std::ranges::all_of(plan.function.layouts, lies_along_row) &&
         !has_any(plan.function, [](const Inst& inst) { return inst.op == Op::Atomic || inst.op == Op::Suspend; });
}

// Blocks that leave nothing with their cluster need little setting up between them.
uint32_t choose_row_warps(const Plan& plan) {
  if (has_any(plan.function, writes_or_polls)) return 0;
  return plan.walks_rows ? (plan.specialization.block.x + kWarpSize - 1) / kWarpSize : plan.specialization.warps();
}

}  // namespace

bool writes_or_polls(const Inst& inst) {
  if (inst.op != Op::Routine) return false;
  const RoutineEffect does = effect(inst.attribute.as<RoutineUse>().id);
  return does == RoutineEffect::Writes || does == RoutineEffect::Polls;
}

bool Plan::is_inlined(const Inst& inst) const {
  if (inst.op == Op::Mma) {
    const auto shape = inst.attribute.as<MmaShape>();
    return machine.dots != Machine::Dots::None && !shape.sparse && (shape.a == Element::S8 || shape.a == Element::U8);
  }
  if (info(inst.op).effect != Effect::Lanewise) return inst.op == Op::LoadLanes || inst.op == Op::Permute;
  const Type type = function.type(inst.result());
  if (has(inst.op, kDivides)) return type != Type::B64 || is_uniform[inst.result()];
  if (rounding(inst) == Rounding::Nearest || inst.op == Op::FRound) return true;
  // A flushed result is no step away from the nearest.
  return embeds_rounding(inst) || (type == Type::B32 && (inst.op == Op::FAdd || inst.op == Op::FSub) && !flushes);
}

bool Plan::embeds_rounding(const Inst& inst) const {
  const Value result = inst.result();
  return machine.embeds_rounding && function.type(result) == Type::B32 && has(inst.op, kBasic) && !is_uniform[result];
}

Plan plan_kernel(Function kernel, const Specialization& specialization, Machine machine, Tier tier) {
  Plan plan{specialization, machine, std::move(kernel)};
  Function& function = plan.function;
  plan.is_quick = tier == Tier::Quick;
  run_pipeline(plan);
  plan.instructions = count_instructions(function);
  plan.is_quick |= plan.instructions > kHugeKernel;
  plan.is_large = plan.is_quick || plan.instructions > kLargeKernel / machine.parts() + plan.twin_instructions;
  plan.definitions = definitions(function);
  assign_slots(plan);
  plan.leaves_block.resize(function.value_count());
  for (size_t b = 0; b < function.blocks.size(); ++b) {
    for_each_use(function.blocks[b], [&](Value value) {
      if (plan.definitions[value].block != b || plan.slots[value]) plan.leaves_block[value] = true;
    });
  }
  const Loops loops(function);
  for (auto id = block_id(0); id < function.blocks.size(); id = block_id(id + 1)) {
    plan.prefetches.push_back(!plan.is_large && gains_by_prefetching(function, function.blocks[id]));
    plan.loop_headers.push_back(loops.header(id));
    plan.loop_suspends.push_back(false);
    if (function.blocks[id].terminator().op == Op::Suspend && loops.header(id) != kNoBlock)
      plan.loop_suspends[loops.header(id)] = true;
  }
  plan.walks_rows = walks_rows(plan);
  plan.row_warps = choose_row_warps(plan);
  return plan;
}

}  // namespace softwarp::jit
