#include "exec/faults.hpp"

#include <atomic>
#include <csetjmp>
#include <optional>

#include "exec/signals.hpp"
#include "support/host/processor.hpp"

namespace softwarp::exec {
namespace {

struct Guard {
  sigjmp_buf landing;
  std::optional<Error> error;
  void* address = nullptr;
};

// In this model, reading it in a signal handler allocates nothing.
[[gnu::tls_model("initial-exec")]] thread_local Guard* current_guard = nullptr;

std::atomic<bool (*)(uint64_t, bool)> host_fault_handler = nullptr;

bool on_wild_access(const siginfo_t& info, ucontext_t& context) {
  if (current_guard) {
    current_guard->address = info.si_addr;
    pthread_sigmask(SIG_SETMASK, &context.uc_sigmask, nullptr);
    siglongjmp(current_guard->landing, 1);
  }
  const auto handle = host_fault_handler.load();
  if (!handle || info.si_signo != SIGSEGV || info.si_code != SEGV_ACCERR) return false;
  return handle(reinterpret_cast<uint64_t>(info.si_addr), host::is_write_fault(context));
}

// Apart from the guard, which must not be a local of the function that calls sigsetjmp.
[[gnu::noinline]] bool completes(Guard& guard, void (*body)(void*), void* context) {
  if (sigsetjmp(guard.landing, 0)) return false;
  body(context);
  return true;
}

}  // namespace

void run_guarded(void (*body)(void*), void* context, bool checks_handler) {
  if (!current_guard && checks_handler) put_in_front(on_wild_access);
  Guard guard;
  struct Scope {
    Guard* outer = current_guard;
    ~Scope() { current_guard = outer; }
  } const scope;
  current_guard = &guard;
  if (completes(guard, body, context)) return;
  if (guard.error) throw Error(*guard.error);
  fail(Failure::IllegalAddress, "illegal address {:#x}", reinterpret_cast<uintptr_t>(guard.address));
}

void watch_host_faults(bool (*handle)(uint64_t address, bool is_write)) {
  host_fault_handler = handle;
  put_in_front(on_wild_access);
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
