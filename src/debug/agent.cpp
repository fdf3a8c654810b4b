#include "debug/agent.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "support/error.hpp"

namespace softwarp::debug {
namespace {

const std::string& socket_path() {
  static const std::string& path = *new std::string(std::getenv(kSocketVariable) ? std::getenv(kSocketVariable) : "");
  return path;
}

}  // namespace

bool Agent::is_wanted() { return !socket_path().empty(); }

Agent* Agent::get(Host host) {
  static Agent* const only = [&]() -> Agent* {
    const sockaddr_un address = socket_address(socket_path());
    const int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(line, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      report(
          fmt::format("kernels run undebugged, since {} cannot be reached: {}", socket_path(), std::strerror(errno)));
      close(line);
      return nullptr;
    }
    auto* agent = new Agent(line);
    host.start_thread("softwarp-debug", [agent, host] { agent->listen(host); });
    return agent;
  }();
  return only && !only->has_ended_ ? only : nullptr;
}

void Agent::listen(Host host) {
  while (std::optional<Request> request = channel_.receive<Request>()) {
    const std::lock_guard lock(mutex_);
    if (request->kind == Request::Kind::Poke) {
      is_poked_ = true;
    } else if (request->kind == Request::Kind::Abort) {
      host.end_launches();
    } else {
      requests_.push_back(std::move(*request));
      has_arrived_.notify_one();
    }
  }
  const std::lock_guard lock(mutex_);
  has_ended_ = true;
  has_arrived_.notify_one();
}

Orders Agent::converse(const Event& event, const Answer& answer) {
  const std::lock_guard turn(turn_);
  if (event.kind == Event::Kind::Poked) is_poked_ = false;
  channel_.send(event);
  for (;;) {
    std::unique_lock lock(mutex_);
    has_arrived_.wait(lock, [&] { return has_ended_ || !requests_.empty(); });
    if (has_ended_) return {.motion = Motion::Continue};
    Request request = std::move(requests_.front());
    requests_.pop_front();
    lock.unlock();
    if (request.kind == Request::Kind::Resume) return std::move(request.orders);
    try {
      channel_.send(answer(request));
    } catch (const Error& error) {
      channel_.send(Reply{.error = error.what()});
    }
  }
}

}  // namespace softwarp::debug
