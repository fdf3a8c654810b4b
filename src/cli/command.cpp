#include "cli/command.hpp"

#include <fmt/core.h>

#include "cli/text.hpp"

namespace softwarp::cli {

std::vector<std::string> Option::flags() const {
  const std::vector<std::string_view> parts = split(name, ',');
  return {parts.begin(), parts.end()};
}

std::string usage(const Command& command) {
  std::string line = fmt::format("softwarp {}", command.name);
  std::string operands;
  bool optional = false;
  for (const Option& option : command.options) {
    if (option.is_operand()) {
      const std::string name = option.name + (option.repeats ? "..." : "");
      operands += option.required ? " " + name : " [" + name + "]";
    } else if (option.required) {
      operands += fmt::format(" {} {}", option.flags().front(), option.value);
    } else {
      optional = true;
    }
  }
  return line + (optional ? " [OPTIONS]" : "") + operands + (command.take_command ? " -- COMMAND..." : "");
}

}  // namespace softwarp::cli
