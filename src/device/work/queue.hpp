#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "device/services.hpp"

namespace softwarp::device {

// A piece of work for a stream's worker, which does not hold the device's lock.
class Task {
 public:
  virtual ~Task() = default;
  // What this throws is the context's fault.
  virtual void run(const ContextServices& services) const = 0;
  // Called instead, once the context has a fault.
  virtual void skip(const ContextServices&) const {}
  // Whether it is the client's own code, which device memory is hidden from.
  virtual bool is_host_code() const { return false; }
};

using TaskPtr = std::shared_ptr<const Task>;

// Runs tasks in order, on a thread of its own for as long as it has any.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  explicit Queue(std::shared_ptr<ContextServices> services) : services_(std::move(services)) {}

  // One thread pushes at a time.
  void push(TaskPtr task);
  uint64_t pushed() const { return pushed_; }
  uint64_t finished() const { return finished_; }
  void wait_until_finished(uint64_t count);

 private:
  void work();
  void run(const Task& task);

  const std::shared_ptr<ContextServices> services_;
  std::mutex mutex_;
  std::vector<TaskPtr> pending_;
  bool has_worker_ = false;
  std::condition_variable progressed_;
  alignas(64) std::atomic<uint64_t> pushed_ = 0;
  std::atomic<int> pushers_core_ = -1;
  alignas(64) std::atomic<uint64_t> finished_ = 0;
  std::atomic<int> workers_core_ = -1;
  std::atomic<uint64_t> earliest_awaited_ = UINT64_MAX;
};

// A place in a queue, reached when all that was pushed before it has finished.
struct Point {
  std::shared_ptr<Queue> queue;
  uint64_t count = 0;

  bool is_reached() const { return !queue || queue->finished() >= count; }
  // Only for threads that do not hold the device's lock.
  void wait() const {
    if (queue) queue->wait_until_finished(count);
  }
};

}  // namespace softwarp::device
