#include <editline/readline.h>
#include <unistd.h>

#include <clocale>
#include <csignal>
#include <cstdlib>

#include "cli/command.hpp"
#include "cli/debug/console.hpp"
#include "cli/debug/front_ends.hpp"
#include "support/error.hpp"

namespace softwarp::cli {
namespace {

using Action = Console::Action;

void print(const std::string& text) {
  fmt::print("{}", text);
  std::fflush(stdout);
}

class Terminal {
 public:
  explicit Terminal(const Program& program) : program_(program) {}

  bool has_quit() const { return has_quit_; }

  // Says whether it worked.
  bool execute(const std::string& line) try {
    const Action action = console_.execute(line);
    has_quit_ = action.kind == Action::Kind::Quit;
    if (action.kind != Action::Kind::Run && action.kind != Action::Kind::Resume) return true;
    forget_interrupts();
    if (action.kind == Action::Kind::Run) {
      session_.start(program_);
    } else {
      session_.resume(action.motion);
    }
    follow_program();
    return true;
  } catch (const Error& error) {
    report(error.what());
    return false;
  }

 private:
  // Those that were typed at the prompt.
  static void forget_interrupts() {
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    const timespec no_time = {};
    sigtimedwait(&interrupt, nullptr, &no_time);
  }

  void follow_program() {
    Session::Outcome outcome = session_.wait();
    for (; outcome.kind == Session::Outcome::Kind::Output; outcome = session_.wait()) print(outcome.text);
    if (outcome.kind == Session::Outcome::Kind::Stopped) return console_.announce();
    print(fmt::format("The program exited with status {}.\n", outcome.status));
    for (const auto& [id, each] : session_.breakpoints()) {
      if (!each.is_located) print(fmt::format("Breakpoint {}, at {}, was in no kernel that ran.\n", id, each.text));
    }
  }

  const Program& program_;
  Session session_;
  Console console_{session_, print};
  bool has_quit_ = false;
};

}  // namespace

int debug_in_terminal(const Program& program, const std::vector<std::string>& script, bool is_batch) {
  Debuggee::catch_interrupts();
  Terminal terminal(program);
  bool has_failed = false;
  for (auto line = script.begin(); line != script.end() && !terminal.has_quit(); ++line)
    has_failed |= !terminal.execute(*line);
  if (is_batch) return has_failed ? kAnswerIsNo : kSuccess;

  std::setlocale(LC_CTYPE, "");
  for (std::string last; !terminal.has_quit();) {
    const std::unique_ptr<char, void (*)(void*)> line(readline("(softwarp) "), std::free);
    if (!line) break;
    // As in gdb, an empty line repeats the last command, unless that would start the program again.
    if (*line) {
      last = line.get();
      add_history(line.get());
    }
    terminal.execute(last);
    if (last == "run" || last == "r" || !isatty(STDIN_FILENO)) last.clear();
  }
  return kSuccess;
}

}  // namespace softwarp::cli
