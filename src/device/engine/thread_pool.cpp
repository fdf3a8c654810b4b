#include "device/engine/thread_pool.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "support/error.hpp"
#include "support/settings.hpp"

// ThreadSanitizer defines these in a program that it watches.
extern "C" [[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreWritesBegin(const char* file, int line);
extern "C" [[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreWritesEnd(const char* file, int line);

namespace softwarp::device {
namespace {

// Unless Softwarp is built with it too, ThreadSanitizer sees our threads' calls of memcpy and free, but not the atomics
// that order them.
void run_unwatched(const std::function<void()>& body) {
#ifndef __SANITIZE_THREAD__
  if (AnnotateIgnoreWritesBegin) AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
#endif
  body();
#ifndef __SANITIZE_THREAD__
  if (AnnotateIgnoreWritesEnd) AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
#endif
}

// Waking a thread takes longer than many kernels do, so one that expects work soon spins for a moment first.
template <typename Condition>
void spin_for(Condition is_met) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (!is_met() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
}

class Pool {
 public:
  void run(unsigned helpers, const std::function<void()>& work) {
    Job job{work, helpers};
    std::unique_lock lock(mutex_);
    start_threads();
    open_.push_back(&job);
    has_open_ = true;
    lock.unlock();
    job_opened_.notify_all();

    work();

    lock.lock();
    close(job);
    lock.unlock();
    spin_for([&] { return job.helping == 0; });
    lock.lock();
    helper_left_.wait(lock, [&] { return job.helping == 0; });
  }

 private:
  struct Job {
    const std::function<void()>& work;
    unsigned wanted;
    std::atomic<unsigned> helping = 0;
  };

  void start_threads() {
    try {
      for (; threads_ + 1 < settings().threads; ++threads_) start_thread("softwarp-worker", [this] { serve(); });
    } catch (const Error& error) {
      report(fmt::format("{}; kernels run on {} of {}", error.what(), threads_ + 1, settings().threads));
      threads_ = settings().threads;
    }
  }

  void close(Job& job) {
    std::erase(open_, &job);
    has_open_ = !open_.empty();
  }

  [[noreturn]] void serve() {
    for (;;) {
      spin_for([&] { return has_open_.load(); });
      std::unique_lock lock(mutex_);
      job_opened_.wait(lock, [&] { return !open_.empty(); });
      Job& job = *open_.front();
      ++job.helping;
      if (--job.wanted == 0) close(job);
      lock.unlock();
      job.work();
      lock.lock();
      close(job);
      --job.helping;
      helper_left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable job_opened_;
  std::condition_variable helper_left_;
  std::vector<Job*> open_;
  std::atomic<bool> has_open_ = false;
  unsigned threads_ = 0;
};

}  // namespace

void run_with_helpers(unsigned helpers, const std::function<void()>& work) {
  static Pool& pool = *new Pool;
  helpers ? pool.run(helpers, work) : work();
}

void start_thread(const char* name, std::function<void()> body) {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int synchronous : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT})
    sigdelset(&blocked, synchronous);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{32} << 20);
  pthread_attr_setsigmask_np(&attributes, &blocked);
  auto owned = std::make_unique<std::function<void()>>(std::move(body));
  const auto enter = [](void* argument) -> void* {
    run_unwatched(*std::unique_ptr<std::function<void()>>(static_cast<std::function<void()>*>(argument)));
    return nullptr;
  };
  pthread_t thread;
  const int error = pthread_create(&thread, &attributes, enter, owned.get());
  pthread_attr_destroy(&attributes);
  if (error) fail(Failure::OutOfMemory, "cannot start a thread: {}", std::generic_category().message(error));
  std::ignore = owned.release();
  pthread_setname_np(thread, name);
  pthread_detach(thread);
}

}  // namespace softwarp::device
