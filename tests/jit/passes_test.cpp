#include "jit/passes/passes.hpp"

#include "../ir/text_cases.hpp"
#include "ir/passes/passes.hpp"

namespace softwarp::jit {
namespace {

using ir::Unit;
using test::on_kernel;

// One warp, in two rows.
const Specialization kLaunch{.block = {16, 2, 1}};

template <auto Pass>
void with_analysis(Unit& unit) {
  Pass(unit.functions[0], Analysis(unit.functions[0], kLaunch));
}

TEST(JitPasses, GiveWhatTheCasesSay) {
  test::check_cases({
      {"specialize", [](Unit& unit) { specialize(unit.functions[0], kLaunch); }},
      {"check_accesses", on_kernel<check_accesses>},
      {"interleave_locals", on_kernel<interleave_locals>},
      {"tabulate", on_kernel<tabulate>},
      {"single_out_lanes", [](Unit& unit) { single_out_lanes(unit.functions[0], kLaunch); }},
      {"settle_flushing", on_kernel<settle_flushing>},
      {"scalarize_stragglers",
       [](Unit& unit) {
         scalarize_stragglers(unit.functions[0], Analysis(unit.functions[0], kLaunch), {});
         ir::order_blocks(unit.functions[0]);
       }},
      {"correct_floats", on_kernel<correct_floats>},
      {"form_lcssa", on_kernel<form_lcssa>},
      {"let_strands_merge", [](Unit& unit) { let_strands_merge(unit.functions[0], kLaunch); }},
      {"keep_memory_order", with_analysis<keep_memory_order>},
      {"merge_loads", with_analysis<merge_loads>},
      {"merge_stores", with_analysis<merge_stores>},
      {"speculate_bounds", [](Unit& unit) { speculate_bounds(unit.functions[0], kLaunch); }},
      {"count_rounds", with_analysis<count_rounds>},
      {"shortcut_branches", with_analysis<shortcut_branches>},
      {"speculate_quotients", [](Unit& unit) { speculate_quotients(unit.functions[0], kLaunch); }},
      {"loosen_permutes", on_kernel<ir::loosen_permutes>},
      {"scalarize", with_analysis<scalarize>},
      {"simplify", [](Unit& unit) { ir::simplify(unit.functions[0], {.keeps_blocks = true}); }},
  });
}

// Multiplies each of sixteen values by the next, in every round.
Unit crowded_loop(const std::string& rounds) {
  std::string starts, params, body, results, stores;
  for (int i = 0; i < 16; ++i) {
    starts += ", %start";
    params += fmt::format(", %v{}:b32", i);
    body += fmt::format("%w{0}:b32 = mul %v{0}, %v{1}\n", i, (i + 1) % 16);
    results += fmt::format(", %w{}", i);
    stores += fmt::format("store.shared.bytes4 1:b1, {}:b32, %w{}\n", 4 * i, i);
  }
  return ir::parse(fmt::format(R"(function kernel
      b0:
        %start:b32 = param.bytes4
        jump b1(0:b32{})
      b1(%i:b32{}):
        {}%next:b32 = add %i, 1:b32
        %goes_on:b1 = lt_u %next, {}
        branch %goes_on, b2, b3
      b2:
        jump b1(%next{})
      b3:
        {}exit)",
                               starts, params, body, rounds, results, stores));
}

TEST(JitPasses, UnrollOnlyALoopWhoseRoundsAreFewAndKnown) {
  for (const char* rounds : {"%start", "1000:b32"}) EXPECT_FALSE(unroll_loops(crowded_loop(rounds).functions[0]));
  Unit unit = crowded_loop("5:b32");
  ir::Function& kernel = unit.functions[0];
  ASSERT_TRUE(unroll_loops(kernel));
  ir::simplify(kernel);
  ASSERT_EQ(kernel.blocks.size(), 1);
  // The sixteen are equal in each round.
  EXPECT_EQ(std::ranges::count(kernel.blocks[0].insts, ir::Op::Mul, &ir::Inst::op), 5);
}

// A loop whose header is b1, with a counter that is its exit's parameter too.
struct CountingLoop {
  explicit CountingLoop(const std::string& limit)
      : unit(ir::parse(R"(function kernel
      b0:
        %limit:b32 = )" +
                       limit + R"(
        jump b1(0:b32)
      b1(%i:b32):
        %goes_on:b1 = lt_u %i, %limit
        branch %goes_on, b2, b3(%i)
      b2:
        %next:b32 = add %i, 1:b32
        jump b1(%next)
      b3(%last:b32):
        exit)")) {
    specialize(unit.functions[0], kLaunch);
  }
  ir::Value parameter_of(size_t block) const { return unit.functions[0].blocks[block].params[0]; }

  Unit unit;
};

TEST(JitAnalysis, ACounterLeavesALoopAlikeOnlyIfLanesLeaveTogether) {
  for (const bool is_together : {true, false}) {
    const CountingLoop loop(is_together ? "param.bytes4" : "special.thread_x");
    const Analysis analysis(loop.unit.functions[0], kLaunch);
    EXPECT_TRUE(analysis.is_uniform(loop.parameter_of(1)));
    EXPECT_EQ(analysis.is_uniform(loop.parameter_of(3)), is_together);
    EXPECT_EQ(analysis.flow.is_full(ir::BlockId(2)), is_together);
    EXPECT_TRUE(analysis.flow.is_full(ir::BlockId(3)));
  }
}

}  // namespace
}  // namespace softwarp::jit
