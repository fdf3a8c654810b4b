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
      {"settle_flushing", on_kernel<settle_flushing>},
      {"merge_loads", with_analysis<merge_loads>},
      {"count_rounds", with_analysis<count_rounds>},
      {"scalarize", with_analysis<scalarize>},
      {"simplify", [](Unit& unit) { ir::simplify(unit.functions[0], {.keeps_blocks = true}); }},
  });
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
