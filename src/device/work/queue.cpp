#include "device/work/queue.hpp"

#include <sched.h>

#include <algorithm>
#include <utility>

#include <optional>
#include "device/memory/veil.hpp"
#include "device/ordering.hpp"
#include "device/work/workers.hpp"

namespace softwarp::device {
namespace {

// A waiter spins on a core that the kernel may want, so only for as long as a tiny kernel takes. An idle worker waits
// out the gap between two launches from Python.
constexpr std::chrono::microseconds kWaiterPatience(20);
constexpr std::chrono::microseconds kWorkerPatience(60);

}  // namespace

void Queue::push(TaskPtr task) {
  ordering::note_push(*this);
  std::unique_lock lock(mutex_);
  pending_.push_back(std::move(task));
  const bool needs_worker = !std::exchange(has_worker_, true);
  lock.unlock();
  if (needs_worker) {
    try {
      start_job([queue = shared_from_this()] { queue->work(); });
    } catch (const std::exception&) {
      pending_.pop_back();
      has_worker_ = false;
      throw;
    }
  }
  pushers_core_.store(sched_getcpu(), std::memory_order_relaxed);
  ++pushed_;
}

void Queue::work() {
  for (std::vector<TaskPtr> batch;; batch.clear()) {
    {
      const std::lock_guard lock(mutex_);
      has_worker_ = !pending_.empty();
      if (!has_worker_) return;
      batch.swap(pending_);
    }
    workers_core_.store(sched_getcpu(), std::memory_order_relaxed);
    for (TaskPtr& task : batch) {
      run(*task);
      task.reset();
      if (++finished_ < earliest_awaited_) continue;
      {
        const std::lock_guard lock(mutex_);
        earliest_awaited_ = UINT64_MAX;
      }
      progressed_.notify_all();
    }
    spin_until(pushed_, finished_ + 1, pushers_core_, kWorkerPatience);
  }
}

void Queue::run(const Task& task) {
  std::optional<DeviceAccess> access;
  if (!task.is_host_code()) access.emplace();
  const ordering::Turn turn(this);
  try {
    services_->fault() == CUDA_SUCCESS ? task.run(*services_) : task.skip(*services_);
  } catch (const std::exception& error) {
    services_->record_fault(error);
  }
}

void Queue::wait_until_finished(uint64_t count) {
  spin_until(finished_, count, workers_core_, kWaiterPatience);
  if (finished_ < count) {
    std::unique_lock lock(mutex_);
    progressed_.wait(lock, [&] {
      earliest_awaited_ = std::min(earliest_awaited_.load(), count);
      return finished_ >= count;
    });
  }
  ordering::note_wait(*this, count);
}

}  // namespace softwarp::device
