// Apart from the rest, since nlohmann/json is slow to compile.
#include <nlohmann/json.hpp>

#include "cli/inspect/survey.hpp"
#include "support/names.hpp"

namespace softwarp::cli {
namespace {

using Json = nlohmann::ordered_json;

Json kernel_json(const KernelSurvey& kernel) {
  const lower::KernelInfo& info = kernel.info;
  Json parameters = Json::array();
  for (const auto& [name, type, offset, bytes] : info.parameters) {
    parameters.push_back({{"name", name}, {"type", type}, {"offset", offset}, {"bytes", bytes}});
  }
  Json mix = Json::object();
  for (const auto& [opcode, count] : kernel.mix) mix[opcode] = count;
  const auto only_if = [](bool known, const Json& value) { return known ? value : Json(); };
  const bool lowered = kernel.unsupported.empty();
  return {{"name", info.name},
          {"demangled", demangle(info.name)},
          {"parameters", parameters},
          {"max_threads", only_if(info.max_threads != 0, info.max_threads)},
          {"required_block", only_if(info.required_block[0] != 0, info.required_block)},
          {"unsupported", only_if(!lowered, kernel.unsupported)},
          {"shared_bytes", only_if(lowered, kernel.shared_bytes)},
          {"local_bytes", only_if(lowered, kernel.local_bytes)},
          {"instructions", only_if(lowered, kernel.instructions)},
          {"instruction_mix", only_if(lowered, mix)}};
}

}  // namespace

std::string survey_json(const std::vector<ModuleSurvey>& modules) {
  Json list = Json::array();
  for (const ModuleSurvey& module : modules) {
    Json kernels = Json::array();
    for (const KernelSurvey& kernel : module.kernels) kernels.push_back(kernel_json(kernel));
    Json variables = Json::array();
    for (const lower::ProgramVariable& variable : module.variables) {
      variables.push_back({{"name", variable.name}, {"kind", kind_name(variable.kind)}, {"bytes", variable.bytes}});
    }
    list.push_back(
        {{"number", module.number}, {"target", module.target}, {"variables", variables}, {"kernels", kernels}});
  }
  return Json{{"modules", list}}.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace softwarp::cli
