#include <cstdlib>
#include <filesystem>

#include "cli/child.hpp"
#include "cli/doctor/checks.hpp"
#include "cli/environment.hpp"
#include "cli/text.hpp"
#include "support/error.hpp"

namespace softwarp::cli {

namespace fs = std::filesystem;

std::string python_named_by(const std::string& name) {
  if (fs::is_directory(name)) return fs::exists(name + "/bin/python3") ? name + "/bin/python3" : "";
  const std::string file = fs::path(name).filename();
  constexpr std::string_view kPython = "python";
  if (!file.starts_with(kPython) || file.find_first_not_of("0123456789.t", kPython.size()) != std::string::npos)
    return "";
  return file == name ? find_on_path(name) : name;
}

void check_python(Checklist& list, const std::string& python, Checklist::Verdict of_obstacles) {
  const std::string answer = in_child_process(python, [&] {
    enter_softwarp_environment();
    setenv("SOFTWARP_SUBJECT", python.c_str(), 1);
    return output_of("\"$SOFTWARP_SUBJECT\" -m _softwarp_hooks.pytorch.doctor");
  });
  bool has_answered = false;
  for (const std::string_view line : split(answer, '\n')) {
    const std::vector<std::string_view> fields = split(line, '\t');
    if (fields.size() != 2) continue;
    has_answered = true;
    if (fields[0] == "ok") list.good(fields[1]);
    if (fields[0] == "note") list.note(fields[1]);
    if (fields[0] == "problem") (list.*of_obstacles)(fields[1]);
  }
  if (!has_answered)
    (list.*of_obstacles)(fmt::format("{} did not run Softwarp's hooks, which need Python 3.10 or later", python));
}

}  // namespace softwarp::cli
