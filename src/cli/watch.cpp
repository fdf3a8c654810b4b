#include "cli/watch.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "cli/environment.hpp"
#include "cli/files.hpp"
#include "support/error.hpp"

namespace softwarp::cli {

int run_watched(const std::vector<std::string>& command, const char* variable, Journal& journal,
                const std::function<void(const std::string&)>& take_line) {
  enter_softwarp_environment();
  setenv(variable, journal.folder().c_str(), 1);

  // A command that is interrupted still gets its report.
  sigset_t awaited;
  sigset_t before;
  sigemptyset(&awaited);
  for (const int number : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&awaited, number);
  std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &awaited, &before);
  const pid_t child = fork();
  if (child < 0) fail(Failure::InvalidInput, "cannot start '{}': {}", command[0], std::strerror(errno));
  if (child == 0) {
    sigprocmask(SIG_SETMASK, &before, nullptr);
    _exit(execute(command));
  }
  int status = 0;
  for (bool has_ended = false; !has_ended;) {
    constexpr timespec kInterval{0, 100'000'000};
    siginfo_t signal{};
    // The terminal's signals reach the command by themselves.
    if (sigtimedwait(&awaited, &signal, &kInterval) > 0 && signal.si_signo != SIGCHLD && signal.si_code != SI_KERNEL)
      kill(child, signal.si_signo);
    has_ended = waitpid(child, &status, WNOHANG) != 0;
    for (const std::string& line : journal.read_new()) take_line(line);
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

ReportFile::ReportFile(std::string path) : path_(std::move(path)) {
  if (!path_.empty() && path_ != "-") check_writable(path_);
}

void ReportFile::keep_apart_from(const ReportFile& other) const {
  if (!path_.empty() && path_ == other.path_) fail(Failure::InvalidInput, "two reports cannot both go to '{}'", path_);
}

void ReportFile::write(const std::function<std::string()>& make_text) const {
  if (path_ == "-") return fmt::print("{}", make_text());
  if (!path_.empty()) write_file(path_, {make_text()});
}

}  // namespace softwarp::cli
