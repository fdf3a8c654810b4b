#include "image/search/search.hpp"

#include <gmock/gmock.h>

#include "samples.hpp"

namespace softwarp::image {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

// Laid out as restoring its line ends would lay it out.
const std::string kModule = R"(.version 8.0
.target sm_80
.address_size 64 // .globl scale
.visible .entry scale(.param .u64 data) // @scale
{
.reg .pred %p<2>;
// %bb.0:
// Note: loads, then stores; see scale.cu for more
.loc 1 24 28 // scale.py:24:28
mov.b64 {%r1, %r2}, %rd1;
// begin inline asm
ld.shared::cta.u32 %r1, [%rd1 + 4];
// Loop: Header=BB0_1 Depth=1
$L_top:
// no way back
@!%p1 bra $L_top;
{
// callseq 0, 0
call.uni (r), helper, (a);
}
// done
ret;
}
.file 1 "http://host/a {b.cu", 0, 0
)";

std::string with(std::string text, const std::string& old, const std::string& replacement) {
  for (size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += replacement.size()) {
    text.replace(at, old.size(), replacement);
  }
  return text;
}

std::string escaped(const std::string& text) { return with(with(with(text, "\\", "\\\\"), "\n", "\\n"), "\"", "\\\""); }

FoundModule only_module(const std::string& file) {
  const Findings findings = find_modules(as_bytes(file));
  EXPECT_EQ(findings.modules.size(), 1U);
  return findings.modules.empty() ? FoundModule() : findings.modules[0];
}

void expect_repaired(const std::string& file, const std::string& repair) {
  const FoundModule module = only_module(file);
  EXPECT_EQ(module.text, kModule);
  EXPECT_THAT(module.repairs, Contains(HasSubstr(repair)));
}

TEST(Search, LeavesACleanFileAlone) {
  const std::string file = "/* licence */\n" + kModule + "// the end\n";
  EXPECT_EQ(only_module(file).text, file);
  EXPECT_THAT(only_module("\xEF\xBB\xBF" + file).repairs, IsEmpty());
}

TEST(Search, DropsWhatSurroundsAModule) {
  expect_repaired("scale.ptx, page 1\n" + kModule, "18 bytes before");
  expect_repaired(kModule + "Process finished; {}", "after the module");
  expect_repaired(std::string("\1\0\2", 3) + kModule + std::string("\0\x7f.entry", 8), "after the module");
  expect_repaired(kModule + ".func f() { mov.u32 %r1,", "cut short");
  const FoundModule titled = only_module("title\n\n// about\n" + kModule);
  EXPECT_EQ(titled.text, "\n// about\n" + kModule);
  EXPECT_EQ(titled.line, 2U);
}

TEST(Search, KeepsFunctionsThatFollowForeignText) {
  const std::string file = kModule + "page 2\n.func f() { ret; }\n";
  EXPECT_EQ(only_module(file).text, file);
  EXPECT_THAT(only_module(file).repairs, Contains(HasSubstr("not PTX")));
}

TEST(Search, DecodesStringLiterals) {
  expect_repaired("Invoked with: 4, '" + escaped(kModule) + "', 89", "escapes");
  expect_repaired("{\"log\": \"" + escaped("\"" + escaped(kModule) + "\"") + "\"}", "escapes");
  expect_repaired("const char* ptx = \"" + with(escaped(kModule), "\\n", "\\n\"\n    \"") + "\";", "escapes");
  expect_repaired("\"" + with(escaped(kModule), "\\n", "\\n\\\n") + "\";", "escapes");
}

TEST(Search, RepairsLines) {
  expect_repaired(with(kModule, "\n", " "), "restored lost line ends");
  expect_repaired(with(kModule, "\n", "\r\n"), "line feed");
  expect_repaired(with(kModule, "\n", "\r"), "line feed");
  expect_repaired(with(kModule, "\n", std::string(1, '\0')), "NULs");
  expect_repaired(with(kModule, " ", "\xC2\xA0"), "no-break");
  expect_repaired("<pre>" + with(with(kModule, "<", "&lt;"), ">", "&gt;") + "</pre>", "HTML");
}

TEST(Search, RemovesMargins) {
  for (const char* margin : {"{}|", "[12:00:{} INFO]", ">"}) {
    std::string file;
    for (size_t at = 0, line = 8; at < kModule.size(); at = kModule.find('\n', at) + 1) {
      file += fmt::format(fmt::runtime(margin), line++) + kModule.substr(at, kModule.find('\n', at) + 1 - at);
    }
    expect_repaired(file, "margin");
  }
}

TEST(Search, SaysWhenCodeMayHaveBeenCommentedOut) {
  EXPECT_THAT(only_module(with(with(kModule, "// done", "// trap;"), "\n", " ")).repairs,
              Contains(HasSubstr("1 instruction(s) that directly follow //")));
}

TEST(Search, CountsCopiesAndTellsModulesApart) {
  const Findings findings =
      find_modules(as_bytes(kModule + "again:\n" + ptx_for("sm_90") + "'" + escaped(kModule) + "'"));
  ASSERT_EQ(findings.modules.size(), 2U);
  EXPECT_EQ(findings.modules[0].copies, 2U);
  EXPECT_EQ(findings.modules[1].target->name(), "sm_90");
}

TEST(Search, FindsImagesAmongOtherBytesAndWarnsOfDamage) {
  const std::string commented = "// a comment\n" + ptx_for("sm_75");
  const std::string both = fatbin(entry(kCubin, 75, cubin({ptx_for("sm_75")})) + entry(kPtx, 75, commented, kZstd));
  const Findings findings = find_modules(as_bytes("\1" + both + "\2" + cubin({ptx_for("sm_80")}) + both.substr(0, 40)));
  ASSERT_EQ(findings.modules.size(), 2U);
  EXPECT_EQ(findings.modules[0].text, commented);
  EXPECT_EQ(findings.modules[0].copies, 1U);
  EXPECT_EQ(findings.modules[1].text, ptx_for("sm_80"));
  EXPECT_EQ(findings.warnings.size(), 1U);
}

TEST(Search, IsNotFooledByProse) {
  EXPECT_THAT(find_modules(as_bytes("sys.version 3.11 has no .target")).modules, IsEmpty());
}

}  // namespace
}  // namespace softwarp::image
