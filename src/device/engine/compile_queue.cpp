#include "device/engine/compile_queue.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>

#include "device/engine/thread_pool.hpp"

namespace softwarp::device {
namespace {

struct Queue {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::weak_ptr<CompileTask>> waiting;
  std::shared_ptr<CompileTask> in_hand;
};

Queue& queue() {
  static Queue& only = *new Queue;
  return only;
}

[[noreturn]] void serve(Queue& queue) {
  for (;;) {
    std::unique_lock lock(queue.mutex);
    queue.changed.wait(lock, [&] { return !queue.waiting.empty(); });
    const std::shared_ptr<CompileTask> task = queue.in_hand = queue.waiting.front().lock();
    queue.waiting.pop_front();
    lock.unlock();
    if (task) task->compile_in_background();
    lock.lock();
    queue.in_hand = nullptr;
    queue.changed.notify_all();
  }
}

}  // namespace

void queue_compilation(std::weak_ptr<CompileTask> task) {
  [[maybe_unused]] static const bool is_served = (start_thread("softwarp-jit", [] { serve(queue()); }), true);
  const std::lock_guard lock(queue().mutex);
  queue().waiting.push_back(std::move(task));
  queue().changed.notify_all();
}

void finish_compiling() {
  std::unique_lock lock(queue().mutex);
  queue().waiting.clear();
  if (queue().in_hand) queue().changed.wait_for(lock, queue().in_hand->worth(), [] { return !queue().in_hand; });
}

}  // namespace softwarp::device
