#include "device/work/workers.hpp"

#include <pthread.h>
#include <sched.h>

#include <cfenv>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "support/error.hpp"

namespace softwarp::device {
namespace {

constexpr std::chrono::seconds kIdleLifetime(10);

struct IdleThread {
  std::condition_variable has_job;
  std::function<void()> job;
};

struct ThreadCache {
  std::mutex mutex;
  std::vector<IdleThread*> idle;
};

ThreadCache& thread_cache() {
  static auto& cache = *new ThreadCache;
  return cache;
}

void serve(std::function<void()> first_job) {
  pthread_setname_np(pthread_self(), "softwarp-stream");
  std::fesetenv(FE_DFL_ENV);
  ThreadCache& cache = thread_cache();
  IdleThread self{.job = std::move(first_job)};
  while (self.job) {
    std::exchange(self.job, nullptr)();
    std::unique_lock lock(cache.mutex);
    cache.idle.push_back(&self);
    if (!self.has_job.wait_for(lock, kIdleLifetime, [&] { return self.job != nullptr; })) std::erase(cache.idle, &self);
  }
}

// A new thread inherits its maker's mask.
class AsynchronousSignalsBlocked {
 public:
  AsynchronousSignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &before_);
  }
  ~AsynchronousSignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_;
};

// A host thread and a stream's worker take turns to spin, and neither gains by it on a single core.
int count_spinning_places() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) > 1 ? CPU_COUNT(&cores) : 0;
}

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

void start_job(std::function<void()> job) {
  ThreadCache& cache = thread_cache();
  if (const std::lock_guard lock(cache.mutex); !cache.idle.empty()) {
    IdleThread& thread = *cache.idle.back();
    cache.idle.pop_back();
    thread.job = std::move(job);
    thread.has_job.notify_one();
    return;
  }
  try {
    const AsynchronousSignalsBlocked blocked;
    std::thread(serve, std::move(job)).detach();
  } catch (const std::system_error& error) {
    fail(Failure::OutOfMemory, "cannot start a thread for a stream: {}", error.what());
  }
}

void spin_until(const std::atomic<uint64_t>& counter, uint64_t value, int counters_core,
                std::chrono::microseconds patience) {
  static std::atomic<int> free_places = count_spinning_places();
  if (counter >= value || counters_core == sched_getcpu()) return;
  if (free_places-- > 0) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (counter < value && std::chrono::steady_clock::now() < deadline) relax();
  }
  ++free_places;
}

}  // namespace softwarp::device
