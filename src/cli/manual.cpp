// The man page, made from the same descriptions as the help.
#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/text.hpp"

namespace softwarp::cli {
namespace {

std::string roff(std::string_view text) {
  return "\\&" + replaced(replaced(replaced(text, '\\', "\\e"), '-', "\\-"), '\'', "\\(aq");
}

std::string roff_paragraphs(std::string_view details) {
  std::string page = ".PP\n";
  for (const std::string_view line : split(details, '\n')) {
    page += line.empty() ? ".PP\n" : line.starts_with(' ') ? ".nf\n" + roff(line) + "\n.fi\n" : roff(line) + "\n";
  }
  return page;
}

std::string man_page(const Tool& tool) {
  std::string page = fmt::format(
      ".TH SOFTWARP 1 \"\" \"softwarp {}\"\n.SH NAME\nsoftwarp \\- run CUDA programs and PTX on the CPU\n"
      ".SH SYNOPSIS\n.nf\n",
      tool.version);
  for (const Command& command : tool.commands) page += roff(usage(command)) + "\n";
  page += fmt::format(
      ".fi\n.SH DESCRIPTION\n{}\nAn option that names a variable in brackets can be set through that "
      "too. After an error, the exit status is 2.\n.SH COMMANDS\n",
      roff(tool.summary));
  for (const Command& command : tool.commands) {
    page += fmt::format(".SS {}\n{}.\n", command.name, roff(command.summary));
    for (const Option& option : command.options) {
      page += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(join(option.flags(), ", ")), roff(option.value),
                          roff(option.help));
    }
    if (!command.details.empty()) page += roff_paragraphs(command.details);
  }
  return page;
}

}  // namespace

Command manual_command(const Tool& tool) {
  const auto run = [&tool] {
    fmt::print("{}", man_page(tool));
    return kSuccess;
  };
  return {.name = "manual", .summary = "Print the man page", .details = "  softwarp manual | man -l -", .run = run};
}

}  // namespace softwarp::cli
