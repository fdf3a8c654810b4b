#pragma once

#include <array>
#include <atomic>
#include <functional>

namespace softwarp::device {

// One thread's part in work that idle threads of a pool may help with. Each brings in at most two more, so that no
// lock is shared by all, and none is woken once the work has run out.
class Crew {
 public:
  using Work = std::function<void(Crew&)>;

  // Calls work() on this thread and on those that it recruits, up to `helpers` in all, and returns when all of those
  // calls have. They must not throw.
  static void run(unsigned helpers, const Work& work);

  // For work() to call at its start, and now and then while more is left than it is about to do.
  void recruit();
  bool is_first() const { return is_first_; }

 private:
  struct Job {
    const Work& work;
    std::atomic<int> wanted;
  };
  class Helper;

  Crew(Job& job, bool is_first) : job_(job), is_first_(is_first) {}
  void work();

  Job& job_;
  const bool is_first_;
  std::array<Helper*, 2> recruits_{};
};

// Starts a thread that lives as long as it likes, has a large stack, and takes no asynchronous signal.
void start_thread(const char* name, std::function<void()> body);

}  // namespace softwarp::device
