#pragma once

#include <functional>
#include <string>
#include <vector>

namespace softwarp::cli {

// Exit statuses, as grep and diff have them.
constexpr int kSuccess = 0;
constexpr int kAnswerIsNo = 1;
constexpr int kTrouble = 2;

struct Option {
  std::string name;   // "--output" or "-o,--output"; an operand's, such as "FILE", has no dash
  std::string value;  // the value's name in the help; empty for an option that takes none and gets "1"
  std::string help;
  std::function<void(const std::string&)> take;  // called for each value; throws an Error if it is bad
  bool required = false;
  bool repeats = false;
  bool may_have_value = false;  // for one that needs none: as --option=VALUE; without, it gets "true"

  bool is_operand() const { return name[0] != '-'; }
  // Its spellings, of which the long one is the last.
  std::vector<std::string> flags() const;
};

// All that the parser, the help, the man page and the shell completions know of a subcommand.
struct Command {
  std::string name;
  std::string summary;  // one line
  std::string details;  // paragraphs; indented lines are kept as they are
  std::vector<Option> options;
  // Set if the command line ends with another program's, which is then passed on untouched.
  std::function<void(std::vector<std::string>)> take_command;
  std::function<int()> run;
  bool may_lack_command = false;
};

// How the command is called, as one line.
std::string usage(const Command& command);

struct Tool {
  std::string summary;
  std::string version;
  std::vector<Command> commands;
};

// Runs what the arguments ask for, and returns the exit status. Throws an Error if they are bad.
int dispatch(const Tool& tool, std::vector<std::string> arguments);

inline auto store(std::string& into) {
  return [&into](const std::string& text) { into = text; };
}
inline auto store(std::vector<std::string>& into) {
  return [&into](const std::string& text) { into.push_back(text); };
}
inline auto store(bool& into) {
  return [&into](const std::string&) { into = true; };
}

// The subcommands, each in the file of its name.
Command run_command();
Command check_command();
Command profile_command();
Command debug_command();
Command doctor_command();
Command extract_command();
Command inspect_command();
Command launch_command();
Command compare_command();
Command cache_command();
// These read the tool when they run.
Command completion_command(const Tool& tool);
Command manual_command(const Tool& tool);

}  // namespace softwarp::cli
