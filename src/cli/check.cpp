#include <cstdlib>
#include <filesystem>
#include <memory>

#include "check/json.hpp"
#include "check/options.hpp"
#include "check/sarif.hpp"
#include "cli/command.hpp"
#include "cli/setting_options.hpp"
#include "cli/text.hpp"
#include "cli/watch.hpp"
#include "support/error.hpp"
#include "support/nan_watch.hpp"
#include "support/plural.hpp"

namespace softwarp::cli {
namespace {

struct Request {
  std::vector<std::string> command;
  std::string json;
  std::string sarif;
};

void use_suppressions(const std::string& path) {
  check::read_suppressions(path);
  setenv(check::kSuppressionsVariable, std::filesystem::absolute(path).c_str(), 1);
}

auto turn_on(const char* variable) {
  return [variable](const std::string&) { setenv(variable, "1", 1); };
}

int run_check(const Request& request) {
  if (const char* path = std::getenv(check::kSuppressionsVariable); path && *path) use_suppressions(path);
  setenv(check::kCheckVariable, "1", 1);
  check::options();  // so that a bad variable is refused here, once
  const ReportFile json(request.json);
  const ReportFile sarif(request.sarif);
  json.keep_apart_from(sarif);
  check::Findings findings;
  Journal journal;
  journal.listen();
  const int status = run_watched(request.command, check::kFindingsVariable, journal, [&](const std::string& line) {
    if (const auto text = findings.add(line)) report(*text);
  });
  json.write([&] { return findings.json(); });
  sarif.write([&] { return check::to_sarif(findings); });

  std::string kinds;
  for (const auto& [kind, count] : findings.kinds())
    kinds += fmt::format("{} {} {}", kinds.empty() ? ":" : ",", count, kind);
  const bool has_launched = std::filesystem::exists(journal.folder() + "/" + check::kLaunchMark);
  report(count_of(findings.size(), "finding") + kinds + (has_launched ? "" : "; no kernel was checked"));
  return status == kSuccess && findings.size() ? kAnswerIsNo : status;
}

}  // namespace

Command check_command() {
  const auto request = std::make_shared<Request>();
  Command command = {
      "check",
      "Run a command, and report its kernels' memory errors, races and misused barriers",
      "One run finds accesses out of bounds, uses after free, data races within kernels and between streams,\n"
      "uses of uninitialised memory, divergent barriers, wrong masks and deadlocks, in child processes too.\n"
      "The exit status is the command's if that fails, and otherwise 1 if anything was found.\n"
      "\n"
      "  softwarp check -- ./app\n"
      "  softwarp check --kernel 'reduce*' --sarif findings.sarif -- ctest",
      {{"--json", "FILE", "Write the findings as JSON; - is standard output", store(request->json)},
       {"--sarif", "FILE", "Write the findings as SARIF 2.1.0; - is standard output", store(request->sarif)},
       {"--fast", "", "Look only for memory errors, at nearly full speed [SOFTWARP_FAST]",
        turn_on(check::kFastVariable)},
       {"--leaks", "", "Also report memory that is never freed [SOFTWARP_LEAKS]", turn_on(check::kLeaksVariable)},
       {"--nan", "", "Also report where a launch first makes a NaN or an infinity [SOFTWARP_NAN]",
        turn_on(kNanVariable)},
       {"--fail-launch", "", "Make a launch with a finding fail, as a fault would [SOFTWARP_FAIL_LAUNCH]",
        turn_on(check::kFailLaunchVariable)},
       {"--suppressions", "FILE",
        "Drop the findings that match a line KIND:PATTERN of this file [SOFTWARP_SUPPRESSIONS]", use_suppressions}}};
  add_setting_options(command.options);
  command.take_command = [request](std::vector<std::string> given) { request->command = std::move(given); };
  command.run = [request] { return run_check(*request); };
  return command;
}

}  // namespace softwarp::cli
