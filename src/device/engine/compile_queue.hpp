// Up to four threads compile in the background, in the order asked.
#pragma once

#include <chrono>
#include <memory>

namespace softwarp::device {

class CompileTask {
 public:
  virtual void compile_in_background() noexcept = 0;
  // How long a process that is ending would wait for it.
  virtual std::chrono::nanoseconds worth() const = 0;

 protected:
  ~CompileTask() = default;
};

// A task that nobody holds any more is skipped.
void queue_compilation(std::weak_ptr<CompileTask> task);

// Gives the tasks in hand their time, or a short program would start them in every run and never fill the cache.
void finish_compiling();

}  // namespace softwarp::device
