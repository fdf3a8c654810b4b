#include <memory>

#include "cli/command.hpp"
#include "cli/debug/front_ends.hpp"
#include "cli/setting_options.hpp"
#include "support/error.hpp"

namespace softwarp::cli {
namespace {

struct DebugRequest {
  Program program;
  std::vector<std::string> script;
  bool is_batch = false;
  bool is_for_editor = false;
};

int run_debugger(const DebugRequest& request) {
  if (request.is_for_editor) {
    if (request.is_batch || !request.script.empty())
      fail(Failure::InvalidInput, "--dap takes neither --batch nor --ex");
    return debug_for_editor(request.program);
  }
  if (request.program.command.empty())
    fail(Failure::InvalidInput, "a COMMAND to run is required; see 'softwarp debug --help'");
  return debug_in_terminal(request.program, request.script, request.is_batch);
}

}  // namespace

Command debug_command() {
  const auto request = std::make_shared<DebugRequest>();
  Command command = {
      "debug",
      "Run a command, and stop, step and look inside its kernels",
      "The debugger takes gdb's words; its command 'help' lists them. Variables need a build with -G.\n"
      "With --batch, the exit status is 1 if one of the debugger's commands failed.\n"
      "\n"
      "  softwarp debug -- ./app\n"
      "  softwarp debug --batch --ex 'break app.cu:12 if threadIdx.x == 37' --ex run --ex 'info locals' -- ./app",
      {{.name = "--ex",
        .value = "TEXT",
        .help = "Run this command of the debugger first; may be repeated",
        .take = store(request->script),
        .repeats = true},
       {"--batch", "", "End after those commands", store(request->is_batch)},
       {"--check", "", "Also stop at what 'softwarp check' finds", store(request->program.checks)},
       {"--dap", "", "Speak the Debug Adapter Protocol on standard input and output, for an editor",
        store(request->is_for_editor)}}};
  add_setting_options(command.options);
  command.take_command = [request](std::vector<std::string> given) { request->program.command = std::move(given); };
  command.may_lack_command = true;
  command.run = [request] { return run_debugger(*request); };
  return command;
}

}  // namespace softwarp::cli
