// A host's handler remembers the one that it displaced, to call it or to put it back. So each time that we go in front
// again, we do it with another function, which stands for good for the handler that it displaced in turn.
#include "exec/signals.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <utility>

namespace softwarp::exec {
namespace {

using Handler = void (*)(int, siginfo_t*, void*);
using Action = struct sigaction;

constexpr size_t kLayers = 32;
// Stands in si_errno, which these signals don't use, once the filter has declined one.
constexpr int kDeclined = -1;

struct Layers {
  std::array<Action, kLayers> displaced;
  size_t count;
};

Layers layers_of_segv, layers_of_bus;
std::atomic<SignalFilter> current_filter;

Layers& layers_of(int number) { return number == SIGSEGV ? layers_of_segv : layers_of_bus; }

Action installed(int number) {
  Action action;
  sigaction(number, nullptr, &action);
  return action;
}

void pass_on(const Action& host, Handler ours, int number, siginfo_t* info, void* context) {
  const bool was_sent = info->si_code <= 0;
  if (host.sa_handler == SIG_IGN && was_sent) return;
  if (host.sa_handler == SIG_DFL || host.sa_handler == SIG_IGN) {
    std::signal(number, SIG_DFL);
    if (was_sent) std::raise(number);
    return;
  }
  if (host.sa_flags & SA_RESETHAND && installed(number).sa_sigaction == ours) std::signal(number, SIG_DFL);
  if (host.sa_flags & SA_SIGINFO) {
    host.sa_sigaction(number, info, context);
  } else {
    host.sa_handler(number);
  }
}

template <size_t layer>
void on_signal(int number, siginfo_t* info, void* context) {
  if (info->si_code > 0 && info->si_errno != kDeclined) {
    if (current_filter.load()(*info, *static_cast<ucontext_t*>(context))) return;
    info->si_errno = kDeclined;
  }
  pass_on(layers_of(number).displaced[layer], on_signal<layer>, number, info, context);
}

constexpr auto kHandlers = []<size_t... layer>(std::index_sequence<layer...>) {
  return std::array<Handler, kLayers>{on_signal<layer>...};
}(std::make_index_sequence<kLayers>());

bool is_ours(const Action& action) { return std::ranges::find(kHandlers, action.sa_sigaction) != kHandlers.end(); }

void displace(int number) {
  const Action host = installed(number);
  if (is_ours(host)) return;
  Layers& layers = layers_of(number);
  const auto is_same = [&](const Action& other) {
    return other.sa_sigaction == host.sa_sigaction && other.sa_flags == host.sa_flags;
  };
  const auto used = layers.displaced.begin() + layers.count;
  const size_t layer =
      std::min<size_t>(std::find_if(layers.displaced.begin(), used, is_same) - layers.displaced.begin(), kLayers - 1);
  layers.count = std::max(layers.count, layer + 1);
  layers.displaced[layer] = host;

  // The host's handler gets the mask and the stack that it asked for.
  Action ours = host;
  ours.sa_sigaction = kHandlers[layer];
  ours.sa_flags = int(host.sa_flags & ~SA_RESETHAND) | SA_SIGINFO | (host.sa_handler == SIG_DFL ? SA_ONSTACK : 0);
  sigaction(number, &ours, nullptr);
}

}  // namespace

void put_in_front(SignalFilter filter) {
  current_filter = filter;
  if (is_ours(installed(SIGSEGV))) return;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  displace(SIGBUS);
  displace(SIGSEGV);
}

}  // namespace softwarp::exec
