#include "profile/profile.hpp"

#include <cstdlib>
#include <memory>

#include "check/options.hpp"
#include "cli/command.hpp"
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
};

int run_profile(const Request& request) {
  const ReportFile html(request.html);
  const ReportFile json(request.json);
  json.keep_apart_from(html);
  unsetenv(check::kCheckVariable);  // a launch has one observer
  profile::Profile all;
  Journal journal;
  const int status = run_watched(request.command, profile::kFolderVariable, journal,
                                 [&](const std::string& line) { profile::add_json(all, line); });
  report(all.empty() ? "no kernel was profiled" : "counts for each kernel\n" + profile::summary(all));
  html.write([&] { return profile::html(all); });
  json.write([&] { return profile::to_json(all, true) + "\n"; });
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
       {"--json", "FILE", "Write the counts as JSON; - is standard output", store(request->json)}}};
  add_setting_options(command.options);
  command.take_command = [request](std::vector<std::string> given) { request->command = std::move(given); };
  command.run = [request] { return run_profile(*request); };
  return command;
}

}  // namespace softwarp::cli
