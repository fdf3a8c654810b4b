#include "ir/cfg.hpp"
#include "ir/passes/passes.hpp"
#include "ir/verify.hpp"

namespace softwarp::ir {

void prepare(Unit& unit, bool keeps_accesses) {
  const SimplifyOptions options{.keeps_accesses = keeps_accesses};
  verify(unit);
  link_calls(unit);
  Function& kernel = unit.functions[0];
  make_reducible(kernel);
  build_ssa(kernel);
  resolve_generic_addresses(kernel);
  simplify(kernel, options);
  contract(kernel);
  canonicalize_nans(kernel);
  remove_dead_code(kernel, keeps_accesses);
  insert_yields(kernel);
  insert_turns(kernel);
}

void simplify(Function& function, SimplifyOptions options) {
  constexpr int kRounds = 6;
  if (!options.keeps_blocks) {
    simplify_control(function);
    order_blocks(function);
  }
  for (int round = 0; round < kRounds; ++round) {
    simplify_values(function, options);
    remove_dead_code(function, options.keeps_accesses);
    if (options.keeps_blocks) return;
    const size_t blocks = function.blocks.size();
    const bool settled_parameters = simplify_control(function);
    order_blocks(function);
    if (!settled_parameters && function.blocks.size() == blocks) return;
  }
}

}  // namespace softwarp::ir
