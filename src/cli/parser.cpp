// The only file that sees CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/command.hpp"
#include "support/error.hpp"

namespace softwarp::cli {
namespace {

class HelpFormatter : public CLI::Formatter {
 public:
  explicit HelpFormatter(std::string usage) : usage_(std::move(usage)) {
    label("Positionals", "Operands");
    label("Subcommands", "Commands");
  }
  std::string make_usage(const CLI::App*, std::string) const override { return "\nUsage: " + usage_ + "\n"; }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_positional() || option->get_expected_max() == 0 ? "" : " " + option->get_type_name();
  }

 private:
  std::string usage_;
};

void add_option(CLI::App& app, const Option& option) {
  if (option.may_have_value) {
    app.add_flag(option.name)->description(option.help)->each(option.take);
    return;
  }
  if (!option.is_operand() && option.value.empty()) {
    app.add_flag_callback(option.name, [&option] { option.take("1"); }, option.help)->disable_flag_override();
    return;
  }
  const auto take_all = [&option](const CLI::results_t& values) {
    for (const std::string& value : values) option.take(value);
    return true;
  };
  CLI::Option* added = app.add_option(option.name, take_all, option.help);
  added->type_name(option.value)->required(option.required);
  added->multi_option_policy(option.repeats ? CLI::MultiOptionPolicy::TakeAll : CLI::MultiOptionPolicy::TakeLast);
  if (option.repeats && option.is_operand()) added->expected(0, -1)->allow_extra_args();
}

// Returns false if the arguments asked for help or the version, which has then been printed.
bool parse(CLI::App& app, std::vector<std::string> arguments) {
  std::reverse(arguments.begin(), arguments.end());
  try {
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return false;
  } catch (const CLI::ParseError& error) {
    fail(Failure::InvalidInput, "{}; see '{} --help'", error.what(), app.get_name());
  }
  return true;
}

std::vector<std::string> trailing_command(const CLI::App& app, bool may_lack) {
  std::vector<std::string> words = app.remaining();
  if (!words.empty() && words[0] == "--") {
    words.erase(words.begin());
  } else if (!words.empty() && words[0].starts_with('-')) {
    fail(Failure::InvalidInput, "there is no option {}; see '{} --help'", words[0], app.get_name());
  }
  if (words.empty() && !may_lack)
    fail(Failure::InvalidInput, "a COMMAND to run is required; see '{} --help'", app.get_name());
  return words;
}

int run(const Command& command, std::vector<std::string> arguments) {
  CLI::App app(command.summary, "softwarp " + command.name);
  app.formatter(std::make_shared<HelpFormatter>(usage(command)));
  app.set_help_flag("-h,--help", "Print this help");
  app.footer(command.details);
  app.prefix_command(command.take_command != nullptr);
  for (const Option& option : command.options) add_option(app, option);
  if (!parse(app, std::move(arguments))) return kSuccess;
  if (command.take_command) command.take_command(trailing_command(app, command.may_lack_command));
  return command.run();
}

}  // namespace

int dispatch(const Tool& tool, std::vector<std::string> arguments) {
  for (const Command& command : tool.commands) {
    if (!arguments.empty() && arguments[0] == command.name)
      return run(command, {arguments.begin() + 1, arguments.end()});
  }
  if (!arguments.empty() && !arguments[0].starts_with('-')) {
    fail(Failure::InvalidInput, "there is no command '{}'; see 'softwarp --help'", arguments[0]);
  }
  CLI::App app(tool.summary, "softwarp");
  app.formatter(std::make_shared<HelpFormatter>("softwarp COMMAND [OPTIONS] ..."));
  app.set_help_flag("-h,--help", "Print this help");
  app.set_version_flag("--version", "softwarp " + tool.version, "Print the version");
  app.footer("'softwarp COMMAND --help' says more about each.");
  for (const Command& command : tool.commands) app.add_subcommand(command.name, command.summary)->group("Commands");
  if (!parse(app, std::move(arguments))) return kSuccess;
  fmt::print(stderr, "{}", app.help());
  return kTrouble;
}

}  // namespace softwarp::cli
