// The shell completions, made from the same descriptions as the help.
#include <memory>

#include "cli/command.hpp"
#include "cli/text.hpp"
#include "support/error.hpp"

namespace softwarp::cli {
namespace {

// "auto|jit" gives "auto jit"; a value that is not a choice gives nothing.
std::string choices_of(const Option& option) {
  const std::vector<std::string_view> choices = split(option.value, '|');
  return choices.size() > 1 ? join({choices.begin(), choices.end()}, " ") : "";
}

std::string bash_completion(const Tool& tool) {
  std::string names;
  std::string flags;
  std::string values;
  for (const Command& command : tool.commands) {
    names += command.name + " ";
    flags += fmt::format("      {}) words=\"--help", command.name);
    for (const Option& option : command.options) {
      if (option.is_operand()) continue;
      flags += " " + option.flags().back();
      if (choices_of(option).empty()) continue;
      values += fmt::format("      \"{} {}\") words=\"{}\" ;;\n", command.name, option.name, choices_of(option));
    }
    flags += "\" ;;\n";
  }
  return fmt::format(R"script(_softwarp() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} command=${{COMP_WORDS[1]}} words= i
  for ((i = 2; i < COMP_CWORD; i++)); do
    [[ ${{COMP_WORDS[i]}} == -- ]] || continue
    ((i + 1 == COMP_CWORD)) && COMPREPLY=($(compgen -c -- "$word"))
    return 0
  done
  if ((COMP_CWORD == 1)); then
    words="{}--help --version"
  elif [[ $word == -* ]]; then
    case $command in
{}    esac
  else
    case "$command ${{COMP_WORDS[COMP_CWORD - 1]}}" in
{}    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$word"))
  return 0
}}
complete -o default -F _softwarp softwarp
)script",
                     names, flags, values);
}

std::string zsh_completion(const Tool& tool) {
  return "autoload -U bashcompinit && bashcompinit\n" + bash_completion(tool);
}

std::string fish_completion(const Tool& tool) {
  const auto quoted = [](std::string_view text) { return "'" + replaced(text, '\'', "\\'") + "'"; };
  std::string script;
  for (const Command& command : tool.commands) {
    script += fmt::format("complete -c softwarp -n __fish_use_subcommand -f -a {} -d {}\n", command.name,
                          quoted(command.summary));
    for (const Option& option : command.options) {
      if (option.is_operand()) continue;
      const std::string choices = choices_of(option);
      script += fmt::format("complete -c softwarp -n '__fish_seen_subcommand_from {}' -l {}{} -d {}\n", command.name,
                            option.flags().back().substr(2),
                            !choices.empty()       ? " -x -a " + quoted(choices)
                            : option.value.empty() ? ""
                                                   : " -r",
                            quoted(option.help));
    }
  }
  return script;
}

std::string script_for(const std::string& shell, const Tool& tool) {
  if (shell == "bash") return bash_completion(tool);
  if (shell == "zsh") return zsh_completion(tool);
  if (shell == "fish") return fish_completion(tool);
  fail(Failure::InvalidInput, "SHELL is '{}', but must be bash, zsh or fish", shell);
}

}  // namespace

Command completion_command(const Tool& tool) {
  const auto shell = std::make_shared<std::string>();
  return {.name = "completion",
          .summary = "Print the script that completes softwarp's arguments in a shell",
          .details = "  source <(softwarp completion bash)",
          .options = {{"SHELL", "", "bash, zsh or fish", store(*shell), true}},
          .run = [&tool, shell] {
            fmt::print("{}", script_for(*shell, tool));
            return kSuccess;
          }};
}

}  // namespace softwarp::cli
