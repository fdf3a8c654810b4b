#include "cli/inspect/survey.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "cli/kernel_choice.hpp"
#include "cli/progress.hpp"
#include "cli/text.hpp"
#include "ir/passes/passes.hpp"
#include "support/error.hpp"
#include "support/names.hpp"
#include "support/numbers.hpp"
#include "support/plural.hpp"

namespace softwarp::cli {
namespace {

void count_instructions(const ir::Unit& unit, KernelSurvey& kernel) {
  std::map<std::string_view, uint64_t> counts;
  for (const ir::Site& site : unit.sites) {
    const std::string_view opcode = unit.strings[site.opcode];
    if (opcode.empty()) continue;
    ++counts[opcode.substr(0, opcode.find('.'))];
    ++kernel.instructions;
  }
  kernel.mix.assign(counts.begin(), counts.end());
  std::sort(kernel.mix.begin(), kernel.mix.end(),
            [](const auto& a, const auto& b) { return std::tie(b.second, a.first) < std::tie(a.second, b.first); });
}

KernelSurvey survey_kernel(const lower::Program& program, size_t index) {
  KernelSurvey kernel = {program.kernels()[index]};
  try {
    ir::Unit unit = program.lower(index);
    count_instructions(unit, kernel);
    ir::link_calls(unit);
    kernel.shared_bytes = unit.static_shared_bytes;
    kernel.local_bytes = unit.functions[0].frame_bytes;
  } catch (const Error& error) {
    if (error.failure() == Failure::InvalidPtx) throw;
    kernel.unsupported = error.what();
  }
  return kernel;
}

// "u64", or "b8[24]" for an array.
std::string parameter_type(const lower::Parameter& parameter) {
  const unsigned bytes = parse_number<unsigned>(std::string_view(parameter.type).substr(1)).value_or(0) / 8;
  const bool is_array = bytes != 0 && bytes != parameter.bytes;
  return is_array ? fmt::format("{}[{}]", parameter.type, parameter.bytes / bytes) : parameter.type;
}

std::string kernel_text(const KernelSurvey& kernel) {
  const lower::KernelInfo& info = kernel.info;
  const std::string demangled = demangle(info.name);
  std::string text = fmt::format("\n{}\n", demangled);
  const auto row = [&](std::string_view label, const std::string& value) {
    text += fmt::format("  {:<14}{}\n", label, value);
  };
  if (demangled != info.name) row("symbol", info.name);
  std::vector<std::string> types;
  for (const lower::Parameter& parameter : info.parameters) types.push_back(parameter_type(parameter));
  row("parameters", types.empty() ? "none" : join(types, ", "));
  const auto& block = info.required_block;
  if (block[0] != 0) row("block", fmt::format("exactly {},{},{}", block[0], block[1], block[2]));
  if (info.max_threads != 0) row("block", fmt::format("at most {}", count_of(info.max_threads, "thread")));
  if (!kernel.unsupported.empty()) {
    row("unsupported", kernel.unsupported);
    return text;
  }
  row("memory", fmt::format("{} bytes shared, {} local", kernel.shared_bytes, kernel.local_bytes));
  std::vector<std::string> mix;
  for (const auto& [opcode, count] : kernel.mix) mix.push_back(fmt::format("{} {}", count, opcode));
  row("instructions", fmt::format("{}{}{}", kernel.instructions, mix.empty() ? "" : ": ", join(mix, ", ")));
  return text;
}

}  // namespace

ModuleSurvey survey(Unit unit, std::string_view pattern) {
  Progress progress("Checking kernels");
  const lower::Program program(std::move(unit.sources));
  program.validate();
  ModuleSurvey module = {unit.number, unit.target ? unit.target->name() : fmt::format("sm_{}", program.target())};
  module.variables.assign(program.variables().begin(), program.variables().end());
  std::vector<std::string> names;
  for (const lower::KernelInfo& kernel : program.kernels()) names.push_back(kernel.name);
  const std::vector<size_t> wanted = match_kernels(names, pattern);
  for (const size_t index : wanted) {
    progress.update(module.kernels.size(), wanted.size());
    module.kernels.push_back(survey_kernel(program, index));
  }
  return module;
}

std::string_view kind_name(lower::ProgramVariable::Kind kind) {
  using Kind = lower::ProgramVariable::Kind;
  switch (kind) {
    case Kind::Global: return "global";
    case Kind::Managed: return "managed";
    case Kind::Constant: return "constant";
    case Kind::Texture: return "texture";
    case Kind::Surface: return "surface";
    case Kind::Sampler: return "sampler";
  }
  return "";
}

std::string survey_text(const std::vector<ModuleSurvey>& modules) {
  std::vector<std::string> parts;
  for (const ModuleSurvey& module : modules) {
    std::string& text = parts.emplace_back(
        fmt::format("module {}: {}, {}\n", module.number, module.target, count_of(module.kernels.size(), "kernel")));
    for (const lower::ProgramVariable& variable : module.variables) {
      text += fmt::format(
          "  {:<14}{}{}\n", kind_name(variable.kind), variable.name,
          variable.kind < lower::ProgramVariable::Kind::Texture ? ", " + count_of(variable.bytes, "byte") : "");
    }
    for (const KernelSurvey& kernel : module.kernels) text += kernel_text(kernel);
  }
  return join(parts, "\n");
}

}  // namespace softwarp::cli
