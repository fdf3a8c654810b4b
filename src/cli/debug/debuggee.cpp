#include "cli/debug/debuggee.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <utility>

#include "check/options.hpp"
#include "cli/command.hpp"
#include "cli/environment.hpp"
#include "support/error.hpp"

namespace softwarp::cli {
namespace {

using Kind = Debuggee::Happening::Kind;

int checked(int result, const char* doing) {
  if (result < 0) fail(Failure::InvalidInput, "cannot {}: {}", doing, std::strerror(errno));
  return result;
}

sigset_t awaited_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGCHLD);
  return signals;
}

pid_t process_of(const debug::Channel& channel) {
  ucred peer = {};
  socklen_t size = sizeof peer;
  getsockopt(channel.socket(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

[[noreturn]] void become(const Program& program, const std::string& socket_path, int output) try {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The terminal sends Ctrl-C to the program too, but it is meant for the debugger.
  std::signal(SIGINT, SIG_IGN);
  const sigset_t awaited = awaited_signals();
  sigprocmask(SIG_UNBLOCK, &awaited, nullptr);
  if (program.captures_output) {
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
  }
  if (!program.directory.empty()) std::filesystem::current_path(program.directory);
  for (const auto& [name, value] : program.environment) setenv(name.c_str(), value.c_str(), 1);
  if (program.checks) setenv(check::kCheckVariable, "1", 1);
  setenv(debug::kSocketVariable, socket_path.c_str(), 1);
  enter_softwarp_environment();
  _exit(execute(program.command));
} catch (const std::exception& error) {
  report(error.what());
  _exit(kTrouble);
}

}  // namespace

void Debuggee::catch_interrupts() {
  const sigset_t awaited = awaited_signals();
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGINT, SIG_DFL);
  sigprocmask(SIG_BLOCK, &awaited, nullptr);
}

Debuggee::Debuggee(const Program& program) {
  std::string folder = std::filesystem::temp_directory_path() / "softwarp-debug-XXXXXX";
  checked(mkdtemp(folder.data()) ? 0 : -1, "make a folder for the debugger's socket");
  folder_ = folder;
  try {
    start(program, folder_ + "/socket");
  } catch (const Error&) {
    release();
    throw;
  }
}

void Debuggee::start(const Program& program, const std::string& socket_path) {
  const sockaddr_un address = debug::socket_address(socket_path);
  listener_ = checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket");
  checked(bind(listener_, reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind the debugger's socket");
  checked(listen(listener_, SOMAXCONN), "listen on the debugger's socket");
  const sigset_t awaited = awaited_signals();
  signals_ = checked(signalfd(-1, &awaited, SFD_CLOEXEC | SFD_NONBLOCK), "wait for signals");
  int pipe_ends[2] = {-1, -1};
  if (program.captures_output) checked(pipe2(pipe_ends, O_CLOEXEC), "make a pipe");
  output_ = pipe_ends[0];
  std::fflush(nullptr);
  child_ = checked(fork(), "start a process");
  if (child_ == 0) become(program, socket_path, pipe_ends[1]);
  close(pipe_ends[1]);
}

Debuggee::~Debuggee() {
  if (child_ > 0) {
    for (const debug::Channel& channel : channels_) {
      if (const pid_t process = process_of(channel); process > 0) kill(process, SIGKILL);
    }
    kill(child_, SIGKILL);
    waitpid(child_, nullptr, 0);
  }
  release();
}

void Debuggee::release() {
  for (const int descriptor : {listener_, signals_, output_}) close(descriptor);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

Debuggee::Happening Debuggee::wait(int input) {
  for (;;) {
    enum Source : uint8_t { kOutput, kInput, kSignals, kListener, kFirstChannel };
    std::vector<pollfd> sources{{output_, POLLIN}, {input, POLLIN}, {signals_, POLLIN}, {listener_, POLLIN}};
    for (const debug::Channel& channel : channels_) sources.push_back({channel.socket(), POLLIN});
    poll(sources.data(), sources.size(), -1);

    if (sources[kOutput].revents) {
      std::string text(1 << 16, '\0');
      text.resize(std::max<ssize_t>(read(output_, text.data(), text.size()), 0));
      if (!text.empty()) return {.kind = Kind::Output, .output = text};
      close(std::exchange(output_, -1));
    }
    if (sources[kInput].revents) return {Kind::Input};
    if (signalfd_siginfo signal; sources[kSignals].revents && read(signals_, &signal, sizeof signal) > 0) {
      if (signal.ssi_signo == SIGINT) return {Kind::Interrupt};
      if (int status = 0; waitpid(child_, &status, WNOHANG) == child_) {
        child_ = -1;
        return {.kind = Kind::Exit, .status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status)};
      }
    }
    auto channel = channels_.begin();
    for (size_t i = kFirstChannel; i < sources.size(); ++i) {
      if (!sources[i].revents) {
        ++channel;
      } else if (std::optional<debug::Event> event = channel->receive<debug::Event>()) {
        speaker_ = &*channel;
        return {Kind::Event, std::move(*event)};
      } else {
        channel = channels_.erase(channel);
      }
    }
    if (sources[kListener].revents)
      channels_.emplace_back(checked(accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC), "accept a process"));
  }
}

debug::Reply Debuggee::ask(const debug::Request& request) const {
  speaker_->send(request);
  std::optional<debug::Reply> reply = speaker_->receive<debug::Reply>();
  if (!reply) fail(Failure::InvalidInput, "the process has ended");
  if (!reply->error.empty()) fail(Failure::InvalidInput, "{}", reply->error);
  return std::move(*reply);
}

void Debuggee::resume(const debug::Orders& orders) {
  std::exchange(speaker_, nullptr)->send(debug::Request{.orders = orders});
}

pid_t Debuggee::speaker() const { return process_of(*speaker_); }

void Debuggee::tell_all(debug::Request::Kind kind) const {
  for (const debug::Channel& channel : channels_) channel.send(debug::Request{.kind = kind});
}

}  // namespace softwarp::cli
