#include "device/engine/thread_pool.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <memory>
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

}  // namespace

// A thread of the pool. Whoever recruits it holds it until it is dismissed.
class alignas(64) Crew::Helper {
 public:
  // Null if all are busy.
  static Helper* offer_to_idle(Job& job) {
    static const std::vector<Helper*>& all = *new std::vector(start_all());
    for (Helper* helper : all) {
      if (helper->state_.load(std::memory_order_relaxed) != kIdle || !helper->change(kIdle, kReserved)) continue;
      helper->job_ = &job;
      helper->announce(kOffered);
      return helper;
    }
    return nullptr;
  }

  // One that has yet to wake is not waited for.
  void dismiss() {
    if (change(kOffered, kIdle)) return;
    await(kDone);
    state_ = kIdle;
  }

 private:
  enum State : int { kIdle, kReserved, kOffered, kWorking, kDone };  // NOLINT(performance-enum-size): a futex's word

  static std::vector<Helper*> start_all() {
    std::vector<Helper*> all;
    try {
      while (all.size() + 1 < settings().threads) {
        auto helper = std::make_unique<Helper>();
        start_thread("softwarp-worker", [own = helper.get()] { own->serve(); });
        all.push_back(helper.release());
      }
    } catch (const Error& error) {
      report(fmt::format("{}; kernels run on {} of {}", error.what(), all.size() + 1, settings().threads));
    }
    return all;
  }

  bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }

  void announce(State state) {
    state_ = state;
    state_.notify_all();
  }

  // Waking a thread takes longer than many kernels do, so one that waits spins for a moment first.
  void await(State wanted) const {
    const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
    while (state_ != wanted && std::chrono::steady_clock::now() < end) std::this_thread::yield();
    for (State seen = state_; seen != wanted; seen = state_) state_.wait(seen);
  }

  [[noreturn]] void serve() {
    for (;;) {
      await(kOffered);
      if (!change(kOffered, kWorking)) continue;
      Crew(*job_, /*is_first=*/false).work();
      announce(kDone);
    }
  }

  std::atomic<State> state_ = kIdle;
  Job* job_ = nullptr;
};

void Crew::run(unsigned helpers, const Work& work) {
  Job job{work, int(helpers)};
  Crew(job, /*is_first=*/true).work();
}

void Crew::recruit() {
  for (Helper*& recruit : recruits_) {
    if (recruit || job_.wanted.load(std::memory_order_relaxed) <= 0) continue;
    if (job_.wanted-- > 0) recruit = Helper::offer_to_idle(job_);
    if (!recruit) ++job_.wanted;
  }
}

void Crew::work() {
  job_.work(*this);
  for (Helper* recruit : recruits_) {
    if (recruit) recruit->dismiss();
  }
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
