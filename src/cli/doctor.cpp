#include <fmt/core.h>

#include <cstdio>
#include <memory>

#include "cli/command.hpp"
#include "cli/doctor/checks.hpp"
#include "cli/setting_options.hpp"
#include "cli/text.hpp"
#include "support/plural.hpp"

namespace softwarp::cli {
namespace {

int doctor(const std::string& program) {
  Checklist list;
  std::string verdict = "Softwarp works.";
  if (program.empty()) {
    check_installation(list);
  } else if (const std::string python = python_named_by(program); !python.empty()) {
    check_python(list, python, &Checklist::problem);
    verdict = fmt::format("Nothing was found that keeps {} from running under 'softwarp run'.", python);
  } else if (check_program(list, program)) {
    verdict = fmt::format("Nothing was found that keeps {} from running under 'softwarp run'.", program);
  } else {
    verdict = fmt::format(
        "{} has no CUDA code and links no CUDA library. If it loads some as it runs, as a script does, name that file.",
        program);
  }
  fmt::print("{}\n", list.problems() == 0 ? verdict : count_of(list.problems(), "problem") + ".");
  return list.problems() == 0 ? kSuccess : kAnswerIsNo;
}

}  // namespace

void Checklist::print(std::string_view verdict, std::string_view finding) {
  fmt::print("{:<9}{}\n", verdict, finding);
  std::fflush(stdout);
}

Command doctor_command() {
  const auto program = std::make_shared<std::string>();
  Command command = {
      .name = "doctor",
      .summary = "Say whether Softwarp works here, or whether a program will run on it",
      .details =
          "A program is not run: its runtime, its PTX and its libraries are checked. The exit status is 1 if there is\n"
          "a problem.\n"
          "\n"
          "  softwarp doctor ./app\n"
          "  softwarp doctor .venv/bin/python",
      .options = {{"PROGRAM", "", "A program, a library, a module or a Python; without it, the installation",
                   store(*program)}},
      .run = [program] { return doctor(*program); }};
  command.options.push_back(setting_option("--arch"));
  command.options.push_back(setting_option("--aten"));
  return command;
}

}  // namespace softwarp::cli
