#include "device/work/workers.hpp"

#include <sched.h>

#include <cfenv>
#include <condition_variable>
#include <mutex>
#include <utility>
#include <vector>

#include "device/engine/thread_pool.hpp"
#include "support/host/processor.hpp"
#include "support/host_limits.hpp"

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

// A host thread and a stream's worker take turns to spin, and neither gains by it on a single core.
int count_spinning_places() { return usable_cores() > 1 ? int(usable_cores()) : 0; }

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
  start_thread("softwarp-stream", [first_job = std::move(job)]() mutable { serve(std::move(first_job)); });
}

void spin_until(const std::atomic<uint64_t>& counter, uint64_t value, int counters_core,
                std::chrono::microseconds patience) {
  static std::atomic<int> free_places = count_spinning_places();
  if (counter >= value || counters_core == sched_getcpu()) return;
  if (free_places-- > 0) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (counter < value && std::chrono::steady_clock::now() < deadline) host::relax();
  }
  ++free_places;
}

}  // namespace softwarp::device
