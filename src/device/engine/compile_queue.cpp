#include "device/engine/compile_queue.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <vector>

#include "device/engine/thread_pool.hpp"
#include "support/error.hpp"
#include "support/settings.hpp"

namespace softwarp::device {
namespace {

// Each may take gigabytes for a large kernel.
constexpr unsigned kMaxThreads = 4;

class Queue {
 public:
  void add(std::weak_ptr<CompileTask> task) {
    const std::lock_guard lock(mutex_);
    const bool all_are_busy = waiting_.size() + in_hand_.size() >= threads_;
    if (all_are_busy && threads_ < std::clamp(settings().threads / 2, 1U, kMaxThreads)) add_thread();
    waiting_.push_back(std::move(task));
    changed_.notify_all();
  }

  void finish() {
    std::unique_lock lock(mutex_);
    waiting_.clear();
    std::chrono::nanoseconds worth{};
    for (const CompileTask* task : in_hand_) worth = std::max(worth, task->worth());
    changed_.wait_for(lock, worth, [&] { return in_hand_.empty(); });
  }

 private:
  void add_thread() {
    try {
      in_hand_.reserve(kMaxThreads);
      start_thread("softwarp-jit", [this] { serve(); });
      ++threads_;
    } catch (const Error&) {
      if (threads_ == 0) throw;
    }
  }

  [[noreturn]] void serve() {
    for (;;) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return !waiting_.empty(); });
      const std::shared_ptr<CompileTask> task = waiting_.front().lock();
      waiting_.pop_front();
      if (!task) continue;
      in_hand_.push_back(task.get());
      lock.unlock();
      task->compile_in_background();
      lock.lock();
      std::erase(in_hand_, task.get());
      changed_.notify_all();
      lock.unlock();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::weak_ptr<CompileTask>> waiting_;
  std::vector<const CompileTask*> in_hand_;
  unsigned threads_ = 0;
};

// A process that is ending may have no memory left to make one.
std::atomic<Queue*> made = nullptr;

}  // namespace

void queue_compilation(std::weak_ptr<CompileTask> task) {
  static Queue* const queue = made = new Queue;
  queue->add(std::move(task));
}

void finish_compiling() {
  if (Queue* queue = made) queue->finish();
}

}  // namespace softwarp::device
