#include "ir/cfg.hpp"
#include "ir/passes/pass_list.hpp"
#include "ir/passes/passes.hpp"
#include "ir/text.hpp"
#include "ir/verify.hpp"

namespace softwarp::ir {
namespace {

struct Preparation {
  Unit& unit;
  bool keeps_accesses;

  Function& kernel() const { return unit.functions[0]; }
};

constexpr Pass<Preparation> kPasses[] = {
    {"link_calls", 0, 0, [](Preparation& p) { link_calls(p.unit); }},
    {"make_reducible", 0, 0, [](Preparation& p) { make_reducible(p.kernel()); }},
    {"build_ssa", 0, 0, [](Preparation& p) { build_ssa(p.kernel()); }},
    {"resolve_generic_addresses", 0, 0, [](Preparation& p) { resolve_generic_addresses(p.kernel()); }},
    {"simplify", 0, kOrdered, [](Preparation& p) { simplify(p.kernel(), {.keeps_accesses = p.keeps_accesses}); }},
    {"contract", kOrdered, kOrdered, [](Preparation& p) { contract(p.kernel()); }},
    {"canonicalize_nans", kOrdered, kOrdered, [](Preparation& p) { canonicalize_nans(p.kernel()); }},
    {"remove_dead_code", kOrdered, kOrdered, [](Preparation& p) { remove_dead_code(p.kernel(), p.keeps_accesses); }},
    {"insert_yields", kOrdered, kOrdered, [](Preparation& p) { insert_yields(p.kernel()); }},
    {"insert_turns", kOrdered, kOrdered, [](Preparation& p) { insert_turns(p.kernel()); }},
};
static_assert(meets_needs(0, kPasses));

}  // namespace

void prepare(Unit& unit, bool keeps_accesses, const PassWatcher& watcher) {
  verify(unit);
  Preparation preparation{unit, keeps_accesses};
  run_passes(kPasses, preparation, watcher);
}

PassWatcher print_after(std::string_view pass, std::string& text) {
  return [pass, &text](std::string_view finished, const Function& kernel) {
    if (finished == pass) text += fmt::format("// after {}\n{}", pass, print(kernel));
  };
}

std::vector<std::string_view> shared_pass_names() { return names_of(kPasses); }

void simplify(Function& function, SimplifyOptions options) {
  constexpr int kRounds = 6;
  if (!options.keeps_blocks) {
    simplify_control(function);
    order_blocks(function);
  }
  for (int round = 0; round < kRounds; ++round) {
    gvn(function, options);
    remove_dead_code(function, options.keeps_accesses);
    if (options.keeps_blocks) return;
    const size_t blocks = function.blocks.size();
    const bool settled_parameters = simplify_control(function);
    order_blocks(function);
    if (!settled_parameters && function.blocks.size() == blocks) return;
  }
}

}  // namespace softwarp::ir
