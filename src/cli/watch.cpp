#include "cli/watch.hpp"

#include <poll.h>
#include <sys/signalfd.h>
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
  const int signals = signalfd(-1, &awaited, SFD_CLOEXEC | SFD_NONBLOCK);
  const pid_t child = signals < 0 ? -1 : fork();
  if (child < 0) fail(Failure::InvalidInput, "cannot start '{}': {}", command[0], std::strerror(errno));
  if (child == 0) {
    sigprocmask(SIG_SETMASK, &before, nullptr);
    _exit(execute(command));
  }
  int status = 0;
  for (bool has_ended = false; !has_ended;) {
    constexpr int kMilliseconds = 100;
    pollfd sources[] = {{signals, POLLIN}, {journal.listener(), POLLIN}};
    poll(sources, std::size(sources), kMilliseconds);
    if (sources[1].revents) journal.receive(take_line);
    signalfd_siginfo signal{};
    // The terminal's signals reach the command by themselves.
    if (read(signals, &signal, sizeof signal) > 0 && signal.ssi_signo != SIGCHLD && signal.ssi_code != SI_KERNEL)
      kill(child, int(signal.ssi_signo));
    has_ended = waitpid(child, &status, WNOHANG) != 0;
    for (const std::string& line : journal.read_new()) take_line(line);
  }
  close(signals);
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
