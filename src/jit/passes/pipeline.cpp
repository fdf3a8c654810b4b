#include "jit/passes/pipeline.hpp"

#include <algorithm>
#include <optional>

#include "ir/passes/pass_list.hpp"
#include "jit/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using namespace ir;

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

struct Pipeline {
  Plan& plan;
  std::optional<Analysis> analysis;  // which knows nothing of values that were made since
  std::vector<Value> scalar_params;

  Function& kernel() const { return plan.function; }
  const Analysis& analyze() { return analysis.emplace(kernel(), plan.specialization); }
  bool may_grow() const {
    return !plan.is_quick &&
           count_instructions(kernel()) <= kLargeKernel / 2 / plan.machine.parts() + plan.twin_instructions;
  }
};

constexpr unsigned kClosed = kOrdered | kLcssa;
constexpr unsigned kExpanded = kOrdered | kWaitsExpanded;

constexpr Pass<Pipeline> kPasses[] = {
    {"check_accesses", kOrdered, kOrdered, [](Pipeline& p) { check_accesses(p.kernel()); }},
    {"interleave_locals", kOrdered, kOrdered, [](Pipeline& p) { interleave_locals(p.kernel()); }},
    {"specialize", kOrdered, kOrdered, [](Pipeline& p) { specialize(p.kernel(), p.plan.specialization); }},
    {"tabulate", kOrdered, kOrdered, [](Pipeline& p) { tabulate(p.kernel()); }},
    {"simplify", 0, kOrdered, [](Pipeline& p) { simplify(p.kernel()); }},
    {"unroll_loops", kOrdered, kOrdered,
     [](Pipeline& p) {
       if (unroll_loops(p.kernel())) simplify(p.kernel());
     }},
    // A settled branch can leave more that depends on the thread alone.
    {"tabulate", kOrdered, kOrdered, [](Pipeline& p) { tabulate(p.kernel()); }},
    {"simplify", 0, kOrdered, [](Pipeline& p) { simplify(p.kernel()); }},
    {"single_out_lanes", kOrdered, kOrdered, [](Pipeline& p) { single_out_lanes(p.kernel(), p.plan.specialization); }},
    {"form_lcssa", kOrdered, kClosed, [](Pipeline& p) { form_lcssa(p.kernel()); }},
    {"speculate_bounds", kClosed, kClosed,
     [](Pipeline& p) {
       const size_t before = count_instructions(p.kernel());
       if (p.may_grow()) speculate_bounds(p.kernel(), p.plan.specialization);
       p.plan.twin_instructions = std::max(count_instructions(p.kernel()), before) - before;
     }},
    {"let_strands_merge", kOrdered, kOrdered,
     [](Pipeline& p) { let_strands_merge(p.kernel(), p.plan.specialization); }},
    {"form_lcssa", kOrdered, kClosed, [](Pipeline& p) { form_lcssa(p.kernel()); }},
    {"scalarize_stragglers", kClosed, kClosed,
     [](Pipeline& p) {
       if (!p.may_grow() || !scalarize_stragglers(p.kernel(), p.analyze(), p.plan.machine)) return;
       order_blocks(p.kernel());
       form_lcssa(p.kernel());
     }},
    // These five share one analysis.
    {"merge_loads", kClosed, kClosed, [](Pipeline& p) { merge_loads(p.kernel(), p.analyze()); }},
    {"merge_stores", kClosed, kClosed, [](Pipeline& p) { merge_stores(p.kernel(), *p.analysis); }},
    {"keep_memory_order", kOrdered, kOrdered, [](Pipeline& p) { keep_memory_order(p.kernel(), *p.analysis); }},
    {"count_rounds", kOrdered, kOrdered, [](Pipeline& p) { count_rounds(p.kernel(), *p.analysis); }},
    {"expand_waits", kOrdered, kExpanded, [](Pipeline& p) { expand_waits(p.kernel(), p.analysis->flow.first_split); }},
    {"simplify", kOrdered, kExpanded, [](Pipeline& p) { simplify(p.kernel(), {.keeps_blocks = true}); }},
    {"loosen_permutes", kOrdered, kExpanded, [](Pipeline& p) { loosen_permutes(p.kernel()); }},
    {"settle_flushing", kOrdered, kExpanded, [](Pipeline& p) { p.plan.flushes = settle_flushing(p.kernel()); }},
    {"correct_floats", kOrdered, kExpanded,
     [](Pipeline& p) {
       if (!p.plan.machine.has_gpu_floats) correct_floats(p.kernel());
     }},
    {"form_lcssa", kOrdered, kExpanded | kClosed, [](Pipeline& p) { form_lcssa(p.kernel()); }},
    {"shortcut_branches", kExpanded | kClosed, kExpanded | kClosed,
     [](Pipeline& p) {
       if (p.may_grow()) shortcut_branches(p.kernel(), p.analyze());
     }},
    {"speculate_quotients", kExpanded | kClosed, kExpanded | kClosed,
     [](Pipeline& p) {
       if (p.may_grow()) speculate_quotients(p.kernel(), p.plan.specialization);
     }},
    // The blocks stay as they are from here on, and so this analysis's flow holds to the end.
    {"scalarize", kExpanded | kClosed, kExpanded,
     [](Pipeline& p) { p.scalar_params = scalarize(p.kernel(), p.analyze()); }},
    {"simplify", kOrdered, kExpanded, [](Pipeline& p) { simplify(p.kernel(), {.keeps_blocks = true}); }},
    {"rematerialize", kOrdered, kExpanded,
     [](Pipeline& p) { rematerialize(p.kernel(), find_uniform(p.kernel(), p.scalar_params)); }},
    {"remove_dead_code", kOrdered, kExpanded, [](Pipeline& p) { remove_dead_code(p.kernel()); }},
};
static_assert(meets_needs(kOrdered, kPasses));

}  // namespace

void run_pipeline(Plan& plan, const PassWatcher& watcher) {
  Pipeline pipeline{plan};
  run_passes(kPasses, pipeline, watcher);
  verify(plan.function);
  plan.flow = pipeline.analysis->flow;
  plan.is_uniform = find_uniform(plan.function, pipeline.scalar_params);
}

std::vector<std::string_view> pass_names() { return names_of(kPasses); }

}  // namespace softwarp::jit
