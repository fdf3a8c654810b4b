#include "profile/profile.hpp"

#include <cstdlib>
#include <memory>

#include "check/options.hpp"
#include "cli/command.hpp"
#include "cli/files.hpp"
#include "cli/setting_options.hpp"
#include "cli/watch.hpp"
#include "profile/profiler.hpp"
#include "support/error.hpp"

namespace softwarp::cli {
namespace {

struct Request {
  std::vector<std::string> command;
  std::string html;
  std::string json;
  std::string lcov;
  std::vector<std::string> added;
  std::string against;
};

void add_file(profile::Recording& recording, const std::string& path) {
  const std::string text = read_file(path);
  try {
    profile::add_json(recording, text);
  } catch (const Error& error) {
    fail(error.failure(), "{}: {}", path, error.what());
  }
}

int record(const Request& request, profile::Recording& recording) {
  unsetenv(check::kCheckVariable);  // a launch has one observer
  if (!request.lcov.empty()) setenv(profile::kCoverageVariable, "1", 1);
  Journal journal;
  return run_watched(request.command, profile::kFolderVariable, journal,
                     [&](const std::string& line) { profile::add_json(recording, line); });
}

int run_profile(const Request& request) {
  if (request.command.empty() && request.added.empty())
    fail(Failure::InvalidInput, "a COMMAND to run is required; see 'softwarp profile --help'");
  const ReportFile html(request.html);
  const ReportFile json(request.json);
  const ReportFile lcov(request.lcov);
  json.keep_apart_from(html);
  lcov.keep_apart_from(html);
  lcov.keep_apart_from(json);
  profile::Recording all;
  profile::Recording earlier;
  for (const std::string& path : request.added) add_file(all, path);
  if (!request.against.empty()) add_file(earlier, request.against);

  const int status = request.command.empty() ? kSuccess : record(request, all);
  if (!request.against.empty()) {
    report(fmt::format("changes since {}\n{}", request.against, profile::comparison(earlier.kernels, all.kernels)));
  } else {
    report(all.kernels.empty() ? "no kernel was profiled" : "counts for each kernel\n" + profile::summary(all.kernels));
  }
  if (!request.lcov.empty() && all.coverage.empty() && !all.kernels.empty())
    report("the coverage is empty: it needs kernels with line information, as from nvcc -lineinfo or -G");
  html.write([&] { return profile::html(all.kernels); });
  json.write([&] { return profile::to_json(all, true) + "\n"; });
  lcov.write([&] { return profile::to_lcov(all.coverage); });
  return status;
}

}  // namespace

Command profile_command() {
  const auto request = std::make_shared<Request>();
  Command command = {
      "profile",
      "Run a command, and count what each line of its kernels does",
      "It counts instructions, active lanes, divergent branches, global sectors, bank conflicts and FLOPs,\n"
      "exactly. It says nothing about time on a GPU. The exit status is the command's.\n"
      "\n"
      "  softwarp profile --html profile.html -- ./app",
      {{"--html", "FILE", "Write a page with the annotated source; - is standard output", store(request->html)},
       {"--json", "FILE", "Write the counts as JSON; - is standard output", store(request->json)},
       {"--lcov", "FILE", "Write the kernels' line and branch coverage, for genhtml or Codecov", store(request->lcov)},
       {"--against", "FILE", "Say what has changed since the run that wrote this JSON", store(request->against)},
       {.name = "--add",
        .value = "FILE",
        .help = "Add the counts in this JSON, after which no COMMAND is needed; may be repeated",
        .take = store(request->added),
        .repeats = true}}};
  command.may_lack_command = true;
  add_setting_options(command.options);
  command.take_command = [request](std::vector<std::string> given) { request->command = std::move(given); };
  command.run = [request] { return run_profile(*request); };
  return command;
}

}  // namespace softwarp::cli
