// Compares the front end's verdict with ptxas's, on instructions made from the table of forms, under many headers.
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "ptx/body.hpp"
#include "ptx/forms.hpp"

namespace softwarp::ptx {
namespace {

constexpr uint32_t kPtxasVersion = 90;

// Each version with the newest targets that it has, and each target with the newest version.
constexpr std::pair<uint32_t, const char*> kHeaders[] = {
    {40, "50"},  {42, "53"},   {43, "53"},   {50, "61"},   {60, "70"},   {61, "72"},   {62, "72"},  {63, "75"},
    {64, "75"},  {65, "75"},   {70, "80"},   {71, "86"},   {72, "86"},   {73, "86"},   {74, "86"},  {75, "86"},
    {76, "86"},  {77, "86"},   {78, "90"},   {80, "90a"},  {81, "90a"},  {82, "90a"},  {83, "90a"}, {84, "90a"},
    {85, "90a"}, {86, "100a"}, {87, "100a"}, {87, "120a"}, {88, "100f"}, {88, "103a"}, {90, "50"},  {90, "53"},
    {90, "60"},  {90, "70"},   {90, "75"},   {90, "80"},   {90, "86"},   {90, "89"},   {90, "90"},  {90, "90a"},
    {90, "100"}, {90, "100a"}, {90, "120a"}};

// For the forms whose rows leave their vectors' lengths to the lowering, and for features that are operands.
const char* const kWrittenOut[] = {
    "mma.sync.aligned.m8n8k4.row.col.f16.f16.f16.f16 {r,r,r,r}, {r,r}, {r,r}, {r,r,r,r}",
    "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {r,r}, {r,r}, {r}, {r,r}",
    "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {r,r,r,r}, {r,r,r,r}, {r,r}, {r,r,r,r}",
    "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {r,r}, {r}, {r}, {r,r}",
    "mma.sync.aligned.m8n8k32.row.col.s32.s4.s4.s32 {r,r}, {r}, {r}, {r,r}",
    "mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.xor.popc {r,r}, {r}, {r}, {r,r}",
    "mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.and.popc {r,r}, {r}, {r}, {r,r}",
    "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 {r,r,r,r}, {r,r,r,r}, {r,r}, {r,r,r,r}",
    "mma.sp.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r,r}, {r,r}, {r,r}, {r,r}, r, 3",
    "mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r,r}, {r,r}, {r,r}, {r,r}, r, 0",
    "mma.sp.sync.aligned.m16n8k64.row.col.f32.e4m3.e4m3.f32 {r,r,r,r}, {r,r,r,r}, {r,r,r,r}, {r,r,r,r}, r, 0",
    "wmma.load.c.sync.row.m16n16k16.f16 {r,r,r,r}, [d]",
    "wmma.load.c.sync.aligned.row.m16n16k16.f16 {r,r,r,r}, [d]",
    "wmma.load.c.sync.row.m8n32k16.f16 {r,r,r,r}, [d]",
    "wmma.load.c.sync.row.m32n8k16.f16 {r,r,r,r}, [d]",
    "wmma.load.a.sync.aligned.row.m16n16k16.s8 {r,r}, [d]",
    "wmma.mma.and.popc.sync.aligned.row.col.m8n8k128.s32.b1.b1.s32 {r,r}, {r}, {r}, {r,r}",
    "mbarrier.arrive.release.cta.b64 d, [d]",
    "mbarrier.arrive.relaxed.cluster.b64 d, [d]",
    "mbarrier.arrive.shared::cluster.b64 _, [d]",
    "mbarrier.test_wait.acquire.cta.b64 p, [d], d",
    "mbarrier.try_wait.relaxed.cta.b64 p, [d], d",
    "ld.relaxed.sys.b128 q, [d]",
    "mov.u32 r, %dynamic_smem_size",
    "mov.u32 r, %clock_hi",
    "mov.u32 r, %aggr_smem_size",
    "mov.b32 r, %reserved_smem_offset_cap",
    "mov.u64 d, %current_graph_exec",
    "mov.u32 r, %cluster_ctarank",
};

std::string register_for(Type type) {
  const std::map<unsigned, const char*> names = {{1, "p"}, {8, "c"}, {16, "h"}, {32, "r"}, {64, "d"}, {128, "q"}};
  return names.contains(bits(type)) ? names.at(bits(type)) : "r";
}

// Empty if the rule does not say enough.
std::string operand_for(const OperandRule& rule, const Spelling& spelling) {
  using Shape = OperandRule::Shape;
  if (rule.shape == Shape::Address) return spelling.text.starts_with("tcgen05") ? "[r]" : "[d]";
  if (rule.shape != Shape::Scalar && (rule.shape != Shape::Vector || rule.length == OperandRule::kAnyLength)) return "";
  if (rule.needs_immediate)
    return rule.values.empty() ? "32" : std::string(rule.values.substr(0, rule.values.find_first_of("|.")));
  const std::string name = register_for(rule.type(spelling));
  if (rule.shape == Shape::Scalar) return rule.may_be_pair ? name + "|p" : name;
  const unsigned length = rule.length == OperandRule::kSuffixLength ? spelling.vector_length : rule.length;
  std::string vector = "{" + name;
  for (unsigned i = 1; i < length; ++i) vector += "," + name;
  return vector + "}";
}

std::string instruction_for(const Form& form, const std::vector<std::string_view>& suffixes, bool is_full) {
  Spelling spelling{.text = std::string(form.opcode)};
  for (const std::string_view suffix : suffixes) {
    if (suffix.empty()) continue;
    spelling.text += fmt::format(".{}", suffix);
    spelling.suffixes.push_back(suffix);
    if (const auto type = find_type(suffix)) spelling.types.push_back(*type);
    if ((suffix[0] == 'v' || suffix[0] == 'x') && std::isdigit(suffix[1]))
      spelling.vector_length = std::stoi(std::string(suffix.substr(1)));
  }
  std::string text = spelling.text;
  const char* separator = " ";
  for (const OperandRule& rule : form.operands) {
    if ((rule.is_optional && !is_full) || (!rule.goes_with.empty() && !spelling.has(rule.goes_with))) continue;
    const std::string operand = operand_for(rule, spelling);
    if (operand.empty()) return "";
    text += std::exchange(separator, ", ") + operand;
  }
  return text;
}

// Each form at its plainest, and with each of its suffixes in turn; with its optional operands and without.
std::vector<std::string> make_instructions() {
  std::set<std::string> made(std::begin(kWrittenOut), std::end(kWrittenOut));
  for (const Form& form : forms()) {
    if (!form.is_supported || form.version > kPtxasVersion) continue;
    std::vector<std::string_view> plainest;
    for (const SuffixGroup& group : form.groups) plainest.push_back(group.is_optional ? "" : group.choices[0].word);
    made.insert({instruction_for(form, plainest, false), instruction_for(form, plainest, true)});
    for (size_t i = 0; i < form.groups.size(); ++i) {
      std::vector<std::string_view> varied = plainest;
      for (const SuffixGroup::Choice& choice : form.groups[i].choices) {
        varied[i] = choice.word;
        made.insert({instruction_for(form, varied, false), instruction_for(form, varied, true)});
      }
    }
  }
  // The variable-precision type is Softwarp's own, and parameters are reached by name.
  std::erase_if(made, [](const std::string& text) {
    const bool reaches_parameter = text.find(".param") != text.npos && text.find('[') != text.npos;
    return text.empty() || text.find(".vf32") != text.npos || reaches_parameter;
  });
  return {made.begin(), made.end()};
}

constexpr const char* kRegisters = ".reg .pred p; .reg .b8 c; .reg .b16 h; .reg .b32 r; .reg .b64 d;";

std::string in_scope(const std::string& instruction) {
  const bool is_wide = instruction.find(".b128") != instruction.npos;
  return fmt::format("{{ {} {}; }}", is_wide ? ".reg .b128 q;" : "", instruction);
}

// The complaint about each instruction, or nothing.
using Verdicts = std::vector<std::string>;

Verdicts our_verdicts(const std::string& header, const std::vector<std::string>& instructions) {
  Module module;
  module.text = {"test.ptx", header, [](const std::string& lapse) { throw Error(Failure::InvalidPtx, lapse); }};
  index_module(module);
  Verdicts verdicts;
  for (const std::string& instruction : instructions) {
    const std::string body = fmt::format("{{ {} {} }}", kRegisters, in_scope(instruction));
    module.text.content = body;
    try {
      parse_body(module, {.is_kernel = true, .body = body});
      verdicts.emplace_back();
    } catch (const Error& error) {
      verdicts.emplace_back(error.what());
    }
  }
  return verdicts;
}

// One run gives the errors of all lines, unless one of them is fatal.
Verdicts ptxas_verdicts(const std::string& header, std::string target, const std::vector<std::string>& instructions) {
  const std::string path = std::filesystem::temp_directory_path() / fmt::format("softwarp-forms-{}.ptx", getpid());
  if (std::stoi(target) < 75) target = "75";
  Verdicts verdicts(instructions.size());
  for (bool has_reached_end = false; !has_reached_end;) {
    std::ofstream file(path);
    file << header << " .entry k() { " << kRegisters << "\n";
    for (size_t i = 0; i < instructions.size(); ++i)
      file << (verdicts[i].empty() ? in_scope(instructions[i]) : "") << "\n";
    // This keeps it from going on to compile.
    file << "add.u32 r, r; }\n";
    file.close();
    const Verdicts before = verdicts;
    FILE* output = popen(fmt::format("'{}' -arch=sm_{} '{}' 2>&1", SOFTWARP_PTXAS, target, path).c_str(), "r");
    for (char line[1000]; std::fgets(line, sizeof line, output);) {
      const char* place = std::strstr(line, ", line ");
      if (!place || std::strstr(line, "; warning") || std::strstr(line, "; info")) continue;
      const size_t index = std::stoul(place + 7) - 2;
      has_reached_end |= index == instructions.size();
      if (index < verdicts.size()) verdicts[index] += place;
    }
    pclose(output);
    if (!has_reached_end && verdicts == before) fail(Failure::Internal, "ptxas gives no verdict under {}", header);
  }
  std::filesystem::remove(path);
  return verdicts;
}

TEST(Ptxas, AgreesOnTheTableOfForms) {
  const std::vector<std::string> instructions = make_instructions();
  std::map<std::string, std::string> too_strict;
  std::map<std::string, std::string> too_loose;
  std::set<std::string> ever_valid;
  for (const auto& [version, target] : kHeaders) {
    const std::string header =
        fmt::format(".version {}.{} .target sm_{} .address_size 64", version / 10, version % 10, target);
    const Verdicts ours = our_verdicts(header, instructions);
    const Verdicts theirs = ptxas_verdicts(header, target, instructions);
    for (size_t i = 0; i < instructions.size(); ++i) {
      if (theirs[i].empty()) ever_valid.insert(instructions[i]);
      if (theirs[i].empty() && !ours[i].empty()) too_strict.emplace(instructions[i], header + ": " + ours[i] + "\n");
      if (!theirs[i].empty() && ours[i].empty()) too_loose[instructions[i]] = header + theirs[i];
    }
  }
  std::string differences;
  for (const auto& [instruction, why] : too_strict) differences += fmt::format("refused: {}; {}", instruction, why);
  // What ptxas never takes has a suffix or an operand that needs another, which the rows leave to the lowering.
  for (const auto& [instruction, why] : too_loose) {
    if (ever_valid.contains(instruction)) differences += fmt::format("taken: {}; {}", instruction, why);
  }
  EXPECT_TRUE(differences.empty()) << differences;
  EXPECT_GT(ever_valid.size(), instructions.size() * 3 / 4);
}

}  // namespace
}  // namespace softwarp::ptx
