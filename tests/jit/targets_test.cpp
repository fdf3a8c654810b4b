// Any host can write code for every target. Only `make arm64-test` runs Arm's.
#include <gmock/gmock.h>

#include "ir/text.hpp"
#include "jit/backend.hpp"

namespace softwarp::jit {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::string assembly_for(const Target& target, const std::string& body) {
  const ir::Unit unit = ir::parse(R"(function kernel
    b0:
      %x:b32 = special.thread_x
      %at:b32 = shl %x, 2:b32
      %a:b32 = load.shared.bytes4 1:b1, %at
      %next:b32 = add %at, 256:b32
      %b:b32 = load.shared.bytes4 1:b1, %next
      )" + body + R"(
      store.shared.bytes4 1:b1, %at, %result
      exit)");
  return generate(plan_kernel(unit.functions[0], {.block = {64, 1, 1}}, target.machine), target, Output::Assembly);
}

std::string for_arm(const std::string& body, const std::string& cpu = "neoverse-n1") {
  return assembly_for(arm_target(cpu, Output::Assembly), body);
}

TEST(Arm, ArithmeticAndAccessesAreOnVectors) {
  EXPECT_THAT(for_arm("%result:b32 = ffma %a, %b, %a"),
              AllOf(ContainsRegex("fmla\tv[0-9]+.4s"), ContainsRegex("ld[rp]\tq"), ContainsRegex("st[rp]\tq"),
                    Not(HasSubstr("fmadd\ts"))));
}

TEST(Arm, ShufflesAreLookedUpInRegisters) { EXPECT_THAT(for_arm("%result:b32 = permute %a, %b"), HasSubstr("tbl\t")); }

TEST(Arm, UsesDotProductsWhereThereAreAny) {
  EXPECT_THAT(for_arm("%result:b32 = dp4a.3 %a, %b, %a"), HasSubstr("sdot\t"));
  EXPECT_THAT(for_arm("%result:b32 = dp4a.0 %a, %b, %a"), HasSubstr("udot\t"));
  EXPECT_THAT(for_arm("%result:b32 = dp4a.3 %a, %b, %a", "generic"),
              AllOf(Not(HasSubstr("dot\t")), HasSubstr("smull")));
}

TEST(Arm, AMaskedGatherHasNoBranchForEachLane) {
  const std::string code = for_arm("%some:b1 = lt_u %a, %b\n%result:b32 = load.shared.bytes4 %some, %a");
  EXPECT_THAT(code, AllOf(ContainsRegex("ld1\t"), Not(ContainsRegex("tbn?z\tw[0-9]+, #[1-6],"))));
}

TEST(Arm, NamesAProcessorThatIsNotOne) { EXPECT_THROW(arm_target("x86-64-v3", Output::Assembly), Error); }

TEST(X86, UsesTheWidestRegisters) {
  const std::string body = "%result:b32 = ffma %a, %b, %a";
  EXPECT_THAT(assembly_for(x86_target("x86-64-v3", Output::Assembly), body), ContainsRegex("vfmadd[^\n]*ymm"));
  EXPECT_THAT(assembly_for(x86_target("x86-64-v4", Output::Assembly), body), ContainsRegex("vfmadd[^\n]*zmm"));
}

}  // namespace
}  // namespace softwarp::jit
