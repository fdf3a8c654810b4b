#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/input.hpp"
#include "lower/program.hpp"

namespace softwarp::cli {

struct KernelSurvey {
  lower::KernelInfo info;
  std::string unsupported;  // why it cannot run; if there is a reason, what follows is unknown
  uint32_t shared_bytes = 0;
  uint32_t local_bytes = 0;
  uint64_t instructions = 0;                          // in the kernel and all that it may call
  std::vector<std::pair<std::string, uint64_t>> mix;  // by opcode, the commonest first
};

struct ModuleSurvey {
  size_t number = 0;
  std::string target;
  std::vector<KernelSurvey> kernels;
  std::vector<lower::ProgramVariable> variables;
};

// Validates a unit, and lowers the kernels that `pattern` names. Throws if the PTX is invalid.
ModuleSurvey survey(Unit unit, std::string_view pattern);

std::string_view kind_name(lower::ProgramVariable::Kind kind);

std::string survey_text(const std::vector<ModuleSurvey>& modules);
std::string survey_json(const std::vector<ModuleSurvey>& modules);

}  // namespace softwarp::cli
