#include "lower/program.hpp"

#include <gmock/gmock.h>

#include "ir/verify.hpp"

namespace softwarp::lower {
namespace {

using testing::HasSubstr;

Source module(std::string_view text, std::string name = "a.ptx") {
  return {std::move(name), fmt::format(".version 8.8 .target sm_90 .address_size 64\n{}", text)};
}

// The body is on line 3.
Source kernel(std::string_view body, std::string_view before = "") {
  return module(
      fmt::format("{} .entry k(.param .u64 p) {{ .reg .b32 %r<4>; .reg .b64 %d; .reg .f32 %f; .reg .pred %p;\n{}\n}}",
                  before, body));
}

ir::Unit lowered(std::vector<Source> sources, Options options = {}) {
  const Program program(std::move(sources));
  ir::Unit unit = program.lower(program.find_kernel("k").value(), options);
  ir::verify(unit);
  return unit;
}

std::string refusal(std::vector<Source> sources, Failure expected = Failure::InvalidPtx) {
  try {
    lowered(std::move(sources));
  } catch (const Error& error) {
    EXPECT_EQ(error.failure(), expected) << error.what();
    return error.what();
  }
  return "accepted";
}

TEST(Errors, GiveThePlaceAndTheWord) {
  constexpr std::pair<const char*, const char*> kCases[] = {
      {"frob.u32 %r0;", "a.ptx:3:1: 'frob.u32' is no instruction"},
      {"ld.globl.u32 %r0, [%d];", "3:3: 'ld.globl.u32' has the unknown suffix '.globl'"},
      {"popc.b32.b64 %r0, %r1;", "3:9: 'popc.b32.b64' cannot have '.b64'"},
      {"mul.u32 %r0, %r1, %r2;", "3:1: 'mul.u32' lacks a suffix, such as .lo .hi"},
      {"add.u32 %r0, %r1;", "3:1: 'add.u32': expected 3 operands, but found 2"},
      {"add.u32 %r0, %r1, %f;", "3:19: 'add.u32': '%f' is a .f32"},
      {"add.u32 %r4, %r1, 1;", "3:9: '%r4' is not declared"},
      {"ld.v2.u32 {%r0, %d}, [%d];", "3:17: 'ld.v2.u32': expected a register of 32 bits"},
      {"@%r0 ret;", "3:2: '%r0' is no predicate"},
      {"bra inner; { inner: ret; }", "3:5: 'inner' is not declared"},
      {"a: a: ret;", "3:4: 'a' is declared twice"},
      {"st.param.u64 [p], %d;", "3:14: 'st.param.u64': this memory is read-only"},
      {"bar.sync 16;", "3:10: 'bar.sync': barriers are numbered 0 to 15"},
      {"shfl.up.b32 %r0, %r1, 1, 0;", "3:1: 'shfl.up.b32' lacks a suffix, such as .sync"},
      {"ld.u32 %r0, [%d-4];", "3:16: a negative offset is written with '+-'"},
      {"ld.shared.u32 %r0, [4];", "3:20: 'ld.shared.u32': only a .local address may be a number"},
      {"st.u32 [%d], %laneid;", "3:14: 'st.u32': expected a register or a constant, but found '%laneid'"},
      {"mov.b32 %r0, 1.0;", "3:14: 'mov.b32': expected a .b32"},
      {"mov.u32 %r0+4, %r1;", "3:9: 'mov.u32': '%r0' cannot have an offset here"},
      {"ld.param.u64 %d, p[%f];", "3:20: '%f' is no integer register"},
      {"shfl.sync.up.b32 _|%p, %r1, 1, 0, -1;", "3:18: 'shfl.sync.up.b32': expected a register"},
      {"a0: t: .branchtargets a<2>;", "3:23: 'a1' is not declared"},
      {"/* ret;", "3:1: this comment is never closed"},
  };
  for (const auto& [body, message] : kCases) EXPECT_THAT(refusal({kernel(body)}), HasSubstr(message));
}

TEST(Errors, NameTheTargetThatAFormNeeds) {
  EXPECT_THAT(refusal({{"a.ptx", ".version 8.0 .target sm_80 .entry k() { griddepcontrol.wait; }"}}),
              HasSubstr("needs sm_90, but the module's target is sm_80"));
}

TEST(Errors, NameTheSpecificTargetsThatAFormNeeds) {
  const auto fence_for = [](std::string_view target) {
    return refusal(
        {{"a.ptx", fmt::format(".version 8.8 .target {} .entry k() {{ tcgen05.fence::after_thread_sync; }}", target)}});
  };
  for (const char* target : {"sm_100a", "sm_100f", "sm_103a", "sm_101a", "sm_110f"})
    EXPECT_EQ(fence_for(target), "accepted");
  for (const char* target : {"sm_90a", "sm_100", "sm_120a"})
    EXPECT_THAT(fence_for(target),
                HasSubstr(fmt::format("needs sm_100f or sm_110f, but the module's target is {}", target)));
}

TEST(Unsupported, IsWhatALaterVersionOfPtxMayHaveAdded) {
  for (const char* body : {"frob.u32 %r;", "add.u8x64 %r, %r, %r;", "add.u32 %r, %r, %r, %r;"}) {
    const Source later{"a.ptx", fmt::format(".version 9.9 .target sm_120 .entry k() {{ .reg .b32 %r; {} }}", body)};
    EXPECT_NO_THROW(Program({later}).validate());
    EXPECT_THAT(refusal({later}, Failure::Unsupported), HasSubstr("a.ptx:1:"));
  }
}

TEST(Unsupported, FailsOnlyTheKernelsThatReachIt) {
  const std::string function = ".func f() { multimem.st.u32 [0], 0; }";
  EXPECT_NO_THROW(Program({kernel("call f;", function)}).validate());
  EXPECT_EQ(lowered({kernel("ret;", function)}).functions.size(), 1);
  EXPECT_THAT(refusal({kernel("call f;", function)}, Failure::Unsupported),
              HasSubstr("2:13: 'multimem.st.u32', which needs sm_90, is not supported"));
}

TEST(Unsupported, DeclarationsFailOnlyTheKernelsThatUseThem) {
  const char* texture = ".global .texref t = { width = 4, filter_mode = nearest };";
  EXPECT_NO_THROW(lowered({kernel("ret;", texture)}));
  EXPECT_THAT(refusal({kernel("txq.width.b32 %r0, [t];", texture)}, Failure::Unsupported), HasSubstr("initial values"));
  const char* mapping = ".target map_f64_to_f32 .func f() { .reg .f64 x; }";
  EXPECT_NO_THROW(lowered({kernel("ret;", mapping)}));
  EXPECT_THAT(refusal({kernel("call f;", mapping)}, Failure::Unsupported), HasSubstr("map_f64_to_f32"));
}

TEST(Syntax, TakesTheRareFormsThatPtxasTakes) {
  constexpr std::pair<const char*, const char*> kCases[] = {
      {"# 5 \"a.cu\" 1\n#line 6 \"a.cu\"\nret;", ""},
      {".extern .func free(.param .b64 a); call free, (%d);", ""},
      {".global .b32 a; .global .u64 b = a; ld.global.u64 %d, [b];", ""},
      {"t: .calltargets f<2>; call %d, t;", ".func f0() {} .func f1() {}"},
      {"selp.u64 %d, f, 0, %p;", ".func f() {}"},
      {"mov.b64 {%r0, %r1}, %clock64; @%is_explicit_cluster ret;", ""},
      {"atom.global.add.v2.f32 _, [%d], {%f, %f};", ""},
      {"ret;", ".attribute(.managed) .global .b32 m; .entry e(.param .u64 .ptr .texref t) {}"},
  };
  for (const auto& [body, before] : kCases) EXPECT_EQ(refusal({kernel(body, before)}), "accepted") << body;
}

TEST(Limits, AreRefused) {
  for (const std::string& body :
       {std::string(300, '{') + std::string(300, '}'), "mov.b32 %r0, " + std::string(100000, '(') + ";",
        std::string(".reg .b32 x<4000000000>;"), std::string("t: .branchtargets x<4000000000>;"),
        std::string(".local .b8 a[1 << 20]; mov.u64 %d, a;"), std::string(".shared .b8 a[1 << 20]; mov.u64 %d, a;"),
        std::string(".const .b8 a[1 << 17];"), std::string(".global .b8 a[1 << 30][1 << 30];"),
        std::string(".global .b8 a[][1 << 30] = {{1}, {2}};")}) {
    EXPECT_THAT(refusal({kernel(body)}, Failure::Limit), HasSubstr("a.ptx:3:"));
  }
}

TEST(Text, MayBeSavedInAnyUsualWay) {
  Source source = kernel("\t// d\xc3\xa9j\xc3\xa0 vu }\r\n.loc 1 7 0\r\ntrap;\r", ".file 1 \"k.cu\"");
  source.text = "\xEF\xBB\xBF" + source.text + '\0';
  EXPECT_EQ(lowered({source}).describe(1), "k.cu:7 (a.ptx:5)");
}

TEST(Registers, CostNothingUntilUsed) {
  const auto count = [](const char* body) { return lowered({kernel(body)}).functions[0].variables.size(); };
  EXPECT_EQ(count(".reg .b32 x<16000000>; mov.b32 x15999999, 1;"), count("") + 1);
}

TEST(Shared, HoldsWhatTheKernelReaches) {
  const Source source = kernel("mov.u32 %r0, a; mov.u32 %r0, c; mov.u32 %r0, rest;",
                               ".shared .b8 a[3], b[99]; .shared .u32 c; .extern .shared .align 32 .b8 rest[];");
  EXPECT_EQ(lowered({source}).static_shared_bytes, 8);
  EXPECT_EQ(lowered({source}).dynamic_shared_offset, 32);
  EXPECT_EQ(lowered({source}, {.observed = true}).shared_variables[1].offset, 68);
}

TEST(Calls, NeedAFrameOnlyForAParameterWhoseAddressIsTaken) {
  const auto frame = [](std::string_view use) {
    const std::string callee = fmt::format(".func f(.param .align 8 .b8 s[24]) {{ .reg .b64 d; {}; }}", use);
    return lowered({kernel(".param .align 4 .b8 a[24]; call f, (a);", callee)}).functions[1].frame_bytes;
  };
  EXPECT_EQ(frame("ld.param.b64 d, [s+8]"), 0);
  EXPECT_EQ(frame("mov.b64 d, s"), 32);
}

TEST(Calls, ThroughAPointerReachMatchingFunctionsWhoseAddressIsTaken) {
  const ir::Unit unit = lowered({kernel("t: .callprototype _ (); call %d, t;", R"(
      .func taken() {} .func called() {} .func other(.reg .b32 x) {}
      .entry setup() { .reg .b64 d; mov.u64 d, taken; mov.u64 d, other; call called; })")});
  ASSERT_EQ(unit.functions.size(), 2);
  EXPECT_EQ(unit.functions[1].name, "taken");
}

TEST(Linker, PrefersStrongDefinitionsAndKeepsStaticOnesApart) {
  const Program program({module(".weak .global .u8 w = 1; .global .u8 s; .common .global .u8 c[2];"),
                         module(".visible .global .u8 w = 2; .global .u8 s; .common .global .u8 c[5];")});
  EXPECT_EQ(program.variables().size(), 4);
  EXPECT_EQ(program.variables()[program.find_variable("w").value()].initial[0], std::byte{2});
  EXPECT_EQ(program.variables()[program.find_variable("c").value()].bytes, 5);
}

TEST(Linker, ResolvesFunctionsOrSaysWhyNot) {
  const Source caller = kernel("call f;", ".extern .func f();");
  const Source callee = module(".visible .func f() {}", "b.ptx");
  EXPECT_EQ(lowered({caller, callee}).functions.size(), 2);
  EXPECT_THAT(refusal({caller}), HasSubstr("'f' is declared, but no module defines it"));
  EXPECT_THAT(refusal({caller, callee, callee}), HasSubstr("'f' is also defined in b.ptx"));
  EXPECT_THAT(refusal({caller, module(".visible .func f(.reg .b32 x) {}")}), HasSubstr("declared differently"));
}

TEST(Initializers, LeaveNoGapAfterAShortRow) {
  const Program program({module(".global .u8 rows[][2] = {{1}, {2}};")});
  EXPECT_THAT(program.variables()[0].initial, testing::ElementsAre(std::byte{1}, std::byte{2}));
  EXPECT_EQ(program.variables()[0].bytes, 4);
}

TEST(Initializers, BecomeBytesOrRelocations) {
  const Program program(
      {module(".const .u32 a, b; .global .u64 offset = b + 1; .global .u8 m = 0xff00(generic(b) + 2);")});
  EXPECT_EQ(program.variables()[2].initial[0], std::byte{5});
  EXPECT_THAT(program.variables()[3].relocations, testing::ElementsAre(testing::FieldsAre(0, 1, 2, 1, 1)));
}

}  // namespace
}  // namespace softwarp::lower
