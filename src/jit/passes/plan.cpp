#include "jit/passes/plan.hpp"

#include <algorithm>

#include "ir/float_environment.hpp"
#include "ir/passes/passes.hpp"
#include "ir/verify.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

constexpr size_t kLargeKernel = 8000;  // parts of instructions

// Now that scalar code stands where it can, a value is uniform if it is made of uniform values.
std::vector<bool> find_uniform(const Function& function, const std::vector<Value>& scalar_params) {
  std::vector<bool> uniform(function.value_count());
  for (size_t value = 0; value < uniform.size(); ++value) uniform[value] = function.is_constant(Value(value));
  for (const Value param : scalar_params) uniform[param] = true;
  const auto is_uniform = [&](Value value) -> bool { return uniform[value]; };
  for (const Block& block : function.blocks) {
    for (const Inst& inst : block.insts) {
      const bool holds = info(inst.op).effect == Effect::Lanewise
                             ? std::all_of(inst.args.begin(), inst.args.end(), is_uniform)
                             : gives_uniform(function, inst, is_uniform);
      for (unsigned i = 0; i < inst.result_count; ++i) uniform[inst.result(i)] = holds;
    }
  }
  return uniform;
}

// With few accesses, a warp does too much else between them for the processor to run ahead to the next warp's.
bool gains_by_prefetching(const Function& function, const Block& block) {
  constexpr int kMaxAccesses = 10;
  return std::ranges::count_if(block.insts, [&](const Inst& inst) {
           return (inst.op == Op::LoadLanes || inst.op == Op::StoreLanes) &&
                  function.layouts[inst.attribute.bits()].access.space == Space::Global;
         }) <= kMaxAccesses;
}

}  // namespace

bool Plan::is_inlined(const Inst& inst) const {
  if (inst.op == Op::Mma) {
    const auto shape = inst.attribute.as<MmaShape>();
    return machine.has_vnni && !shape.sparse && (shape.a == Element::S8 || shape.a == Element::U8);
  }
  if (info(inst.op).effect != Effect::Lanewise) return inst.op == Op::LoadLanes || inst.op == Op::Permute;
  const Type type = function.type(inst.result());
  if (inst.op >= Op::DivS && inst.op <= Op::RemU) return type != Type::B64 || is_uniform[inst.result()];
  if (rounding(inst) == Rounding::Nearest || inst.op == Op::FRound) return true;
  // A flushed result is no step away from the nearest.
  return embeds_rounding(inst) || (type == Type::B32 && inst.op <= Op::FSub && !flushes);
}

bool Plan::embeds_rounding(const Inst& inst) const {
  const Value result = inst.result();
  return machine.has_avx512 && function.type(result) == Type::B32 && inst.op <= Op::FDiv && !is_uniform[result];
}

Plan plan_kernel(Function kernel, const Specialization& specialization, Machine machine) {
  Plan plan{specialization, machine, std::move(kernel)};
  Function& function = plan.function;
  const auto may_grow = [&] { return count_instructions(function) * machine.parts() <= kLargeKernel / 2; };
  check_accesses(function);
  interleave_locals(function);
  specialize(function, specialization);
  tabulate(function);
  simplify(function);
  if (unroll_loops(function)) simplify(function);
  // A settled branch can leave more that depends on the thread alone.
  tabulate(function);
  simplify(function);
  let_strands_merge(function, specialization);

  close_loops(function);
  if (may_grow() && finish_alone(function, Analysis(function, specialization), machine)) {
    order_blocks(function);
    close_loops(function);
  }
  {
    const Analysis analysis(function, specialization);
    merge_loads(function, analysis);
    keep_memory_order(function, analysis);
    count_rounds(function, analysis);
    expand_waits(function, analysis.flow.first_split);
  }
  simplify(function, {.keeps_blocks = true});
  plan.flushes = settle_flushing(function);

  close_loops(function);
  if (may_grow()) shortcut_branches(function, Analysis(function, specialization));
  const Analysis analysis(function, specialization);
  const std::vector<Value> scalar_params = scalarize(function, analysis);
  simplify(function, {.keeps_blocks = true});
  rematerialize(function, find_uniform(function, scalar_params));
  remove_dead_code(function);
  verify(function);

  plan.flow = analysis.flow;
  plan.definitions = definitions(function);
  plan.is_uniform = find_uniform(function, scalar_params);
  assign_slots(plan);
  plan.leaves_block.resize(function.value_count());
  for (size_t b = 0; b < function.blocks.size(); ++b) {
    for_each_use(function.blocks[b], [&](Value value) {
      if (plan.definitions[value].block != b || plan.slots[value]) plan.leaves_block[value] = true;
    });
  }
  plan.instructions = count_instructions(function);
  plan.is_large = plan.instructions * machine.parts() > kLargeKernel;
  const Loops loops(function);
  for (auto id = block_id(0); id < function.blocks.size(); id = block_id(id + 1)) {
    plan.prefetches.push_back(!plan.is_large && gains_by_prefetching(function, function.blocks[id]));
    plan.loop_headers.push_back(loops.header(id));
  }
  return plan;
}

}  // namespace softwarp::jit
