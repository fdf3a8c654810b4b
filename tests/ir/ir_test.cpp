#include <gmock/gmock.h>

#include "ir/lane_functions.hpp"
#include "ir/passes/passes.hpp"
#include "text_cases.hpp"

namespace softwarp::ir {
namespace {

using test::on_kernel;

TEST(Ir, PassesGiveWhatTheCasesSay) {
  test::check_cases({
      {"link_calls", link_calls},
      {"make_reducible", on_kernel<make_reducible>},
      {"build_ssa", [](Unit& unit) { build_ssa(unit.functions[0]); }},
      {"simplify", [](Unit& unit) { simplify(unit.functions[0]); }},
      {"gvn", [](Unit& unit) { gvn(unit.functions[0]); }},
      {"simplify_control", on_kernel<simplify_control>},
      {"remove_dead_code", [](Unit& unit) { remove_dead_code(unit.functions[0]); }},
      {"order_blocks", on_kernel<order_blocks>},
      {"resolve_generic_addresses", on_kernel<resolve_generic_addresses>},
      {"contract", on_kernel<contract>},
      {"canonicalize_nans", on_kernel<canonicalize_nans>},
      {"insert_yields", on_kernel<insert_yields>},
      {"insert_turns", on_kernel<insert_turns>},
      {"expand_waits", [](Unit& unit) { expand_waits(unit.functions[0], BlockId(1)); }},
  });
}

TEST(Ir, EachLanewiseOperationHasALaneFunction) {
  constexpr Op kOps[] = {
#define OP(name, ...) Op::name,
#include "ir/ops.def"
#undef OP
  };
  const auto has_function = [](Op op, Type result, Type operand) {
    try {
      return lane_function({op, result, operand, kLess}) != nullptr;
    } catch (const Error&) {
      return false;
    }
  };
  for (const Op op : kOps) {
    bool has_any = false;
    for (const Type result : {Type::B1, Type::B16, Type::B32, Type::B64}) {
      for (const Type operand : {Type::B16, Type::B32, Type::B64}) has_any |= has_function(op, result, operand);
    }
    EXPECT_EQ(has_any, info(op).effect == Effect::Lanewise) << info(op).text;
  }
}

TEST(Ir, TheVerifierKnowsTheOperandLimitAndWhatPassesPromise) {
  const auto complaint = [](const std::string& body, unsigned forms) -> std::string {
    try {
      verify_after("a pass", parse("function kernel\nb0:\n" + body).functions[0], forms);
      return "";
    } catch (const Error& error) {
      return error.what();
    }
  };
  std::string note = "note.instruction 1:b1";
  for (unsigned i = 1; i < kMaxOperands; ++i) note += ", 0:b32";
  EXPECT_EQ(complaint(note + "\nexit", 0), "");
  EXPECT_THAT(complaint(note + ", 0:b32\nexit", 0), testing::HasSubstr("more operands"));

  const std::string leaks =
      "jump b1\nb1:\n%0:b32 = active_mask\nbranch 1:b1, b2, b3\nb2:\njump b1\nb3:\n"
      "%1:b32 = barrier %0, 0:b32, 0:b1\nexit";
  EXPECT_EQ(complaint(leaks, kOrdered), "");
  EXPECT_THAT(complaint(leaks, kOrdered | kLcssa), testing::HasSubstr("leaves a loop"));
  EXPECT_THAT(complaint(leaks, kWaitsExpanded), testing::StartsWith("after a pass: "));
}

TEST(Ir, PrintsWhatItParsed) {
  const std::string text = R"(function kernel frame 16
variable b16
table 0 -1 4294967296
b0:
  %0:b64 = param.at8.bytes8
  %1:b32, %2:b32 = load.global.bytes2.acquire.system 1:b1, %0
  %3:b1 = fcmp.ltu.ftz %1, 0x3f800000:b32
  %4:b32 = ffma.rm %1, %2, -1:b32
  %5:b32 = atomic.shared.cas.bytes4.relaxed.block %3, 64:b32, %4, %2
  %6:b32 = sync.shuffle -1:b32, %5, 3:b32
  %7:b32 = barrier.count.aligned 1:b32, 64:b32, %3
  %8:b32 = call.1 %7
  write.0 7:b16
  trap.misaligned_address %3
  branch %3, b1(%6), b1(%8)
b1(%9:b32):
  suspend.warp.ballot b2
b2:
  exit
function callee frame 0
b0(%0:b32):
  return %0
)";
  const Unit unit = parse(text);
  verify(unit);
  EXPECT_EQ(print(unit), text);
}

TEST(Ir, NamesWhatIsWrongWithAnInstruction) {
  const std::pair<std::string, std::string> faults[] = {
      {"%a:b32 = frob", "line 3: unknown operation 'frob'"},
      {"%a:b32 = add %b, 1:b32", "line 3: %b is not defined"},
      {"%a:b24 = frame", "line 3: there is no type b24"},
      {"%a:b32 = frame\n%a:b32 = frame", "line 4: %a is defined twice"},
      {"%a:b32 = fadd.fast 0:b32, 0:b32", "line 3: unknown word .fast"},
      {"%a:b32 = add 1:b32,  1", "line 3: the line ends too early"},
      {"b2:", "line 3: blocks must be numbered in order"},
      {"%a:b32 = add 1:b32, 1:b64", "b0, add: the types don't fit I:II"},
      {"%a:b16 = fneg 1:b16", "b0, fneg: the types don't fit F:F"},
      {"%a:b32 = zext 1:b32", "an extension must widen"},
      {"%a:b64 = trunc 1:b32", "a truncation must narrow"},
      {"%a:b32 = stof 1:b16", "the integer is too narrow"},
      {"%a:b32 = load.shared.bytes4 1:b1, 0:b64", "the address has the wrong width for its space"},
      {"%a:b32 = load.global.bytes3 1:b1, 0:b64", "an element has 1, 2, 4 or 8 bytes"},
      {"%a:b32 = load.global.bytes8 1:b1, 0:b64", "a value is narrower than its element"},
      {"store.global.bytes4 1:b1, 0:b64, 0:b32, 0:b32, 0:b32, 0:b32, 0:b32", "a vector has 1 to 4 elements, or 8"},
      {"%a:b32 = read.0", "no variable of this type has this number"},
      {"%a:b32 = table.0", "no table has this number"},
      {"call.1", "the call does not fit its callee"},
      {"exit", "a block ends with its one terminator"},
      {"jump b0\nb1:", "an edge leads to the entry or to no block"},
      {"branch 1:b1, b1\nb1:", "wrong number of edges"},
      {"jump b1(1:b32)\nb1(%a:b64):", "an edge's arguments don't fit"},
      {"branch 1:b1, b1, b2\nb1:\n%a:b32 = frame\njump b2\nb2:\nstack_restore %a",
       "b2, stack_restore: an operand is not defined on every path to its use"},
  };
  for (const auto& [lines, message] : faults) {
    const std::string text = "function kernel\nb0:\n" + lines + "\nexit";
    EXPECT_THAT([&] { verify(parse(text)); }, testing::ThrowsMessage<Error>(testing::HasSubstr(message)));
  }
}

}  // namespace
}  // namespace softwarp::ir
