#include "exec/faults.hpp"

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <mutex>
#include <optional>
#include <utility>

namespace softwarp::exec {
namespace {

struct Guard {
  sigjmp_buf landing;
  std::optional<Error> error;
  void* address = nullptr;
};

// In this model, reading them in a signal handler allocates nothing.
[[gnu::tls_model("initial-exec")]] thread_local Guard* current_guard = nullptr;
[[gnu::tls_model("initial-exec")]] thread_local const void* chained_context = nullptr;

constexpr int kSignals[] = {SIGSEGV, SIGBUS};
struct sigaction host_actions[std::size(kSignals)];

std::atomic<bool (*)(uint64_t, bool)> host_fault_handler = nullptr;

bool is_handled_host_fault(const siginfo_t& info, void* context) {
  constexpr greg_t kWriteFault = 2;
  const auto handle = host_fault_handler.load();
  if (!handle || info.si_signo != SIGSEGV || info.si_code != SEGV_ACCERR || chained_context) return false;
  const bool is_write = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_ERR] & kWriteFault;
  return handle(reinterpret_cast<uint64_t>(info.si_addr), is_write);
}

void on_signal(int number, siginfo_t* info, void* context) {
  if (current_guard && info->si_code > 0) {
    current_guard->address = info->si_addr;
    siglongjmp(current_guard->landing, 1);
  }
  if (is_handled_host_fault(*info, context)) return;
  // A handler that the host put in front of ours may pass the signal back.
  const struct sigaction& host = host_actions[number == SIGBUS];
  if (host.sa_handler == SIG_DFL || host.sa_handler == SIG_IGN || chained_context) {
    std::signal(number, SIG_DFL);
    if (info->si_code <= 0) std::raise(number);
    return;
  }
  struct sigaction installed;
  sigaction(number, nullptr, &installed);
  if (installed.sa_sigaction != on_signal) chained_context = context;
  if (host.sa_flags & SA_SIGINFO) {
    host.sa_sigaction(number, info, context);
  } else {
    host.sa_handler(number);
  }
  chained_context = nullptr;
}

// Hosts install handlers of their own at any time, so ours go back in front whenever they have been displaced.
void install_handlers() {
  struct sigaction installed;
  sigaction(SIGSEGV, nullptr, &installed);
  if (installed.sa_sigaction == on_signal) return;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  struct sigaction ours = {};
  ours.sa_sigaction = on_signal;
  ours.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
  for (const int number : kSignals) {
    sigaction(number, &ours, &installed);
    if (installed.sa_sigaction != on_signal) host_actions[number == SIGBUS] = installed;
  }
}

// Apart from the guard, which must not be a local of the function that calls sigsetjmp.
[[gnu::noinline]] bool completes(Guard& guard, void (*body)(void*), void* context) {
  if (sigsetjmp(guard.landing, 0)) return false;
  body(context);
  return true;
}

}  // namespace

void run_guarded(void (*body)(void*), void* context) {
  install_handlers();
  Guard guard;
  struct Scope {
    ~Scope() { current_guard = nullptr; }
  } const scope;
  current_guard = &guard;
  if (completes(guard, body, context)) return;
  if (guard.error) throw Error(*guard.error);
  fail(Failure::IllegalAddress, "illegal address {:#x}", reinterpret_cast<uintptr_t>(guard.address));
}

void watch_host_faults(bool (*handle)(uint64_t address, bool is_write)) {
  host_fault_handler = handle;
  install_handlers();
}

void record_fault(const Error& error) { current_guard->error = error; }

void abandon() { siglongjmp(current_guard->landing, 1); }

Error fault(Failure failure) {
  switch (failure) {
    case Failure::IllegalAddress: return {failure, "address out of range"};
    case Failure::MisalignedAddress: return {failure, "misaligned address"};
    case Failure::IllegalInstruction: return {failure, "illegal instruction"};
    case Failure::InvalidPc: return {failure, "call of an address that is no function with this signature"};
    case Failure::StackOverflow: return {failure, "stack overflow (cudaLimitStackSize sets the stack's size)"};
    case Failure::Timeout: return {failure, "still running"};
    default: return {failure, "trap"};
  }
}

}  // namespace softwarp::exec
