// Where the host stood when it called CUDA.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace softwarp::check {

// A line of source in a function, of a kernel or of the host.
struct Frame {
  std::string function;
  std::string file;  // empty without line information
  uint32_t line = 0;

  // "file.cu:12", or else the function.
  std::string place() const;
};

class HostStack;
using HostCall = std::shared_ptr<const HostStack>;

// Taking one costs microseconds. Its names and lines are looked up only for a report.
class HostStack {
 public:
  // Python's frames need its lock. A caller that holds locks of its own gets them only where that cannot mean a wait.
  static HostCall capture(bool may_wait_for_python);

  // The user's frames, innermost first.
  std::vector<Frame> frames() const;

 private:
  std::vector<void*> addresses_;
  std::vector<Frame> python_;
};

// While it lasts, the thread acts for one call: the one given, or else its own.
class CallScope {
 public:
  explicit CallScope(HostCall call = nullptr);
  CallScope(const CallScope&) = delete;
  ~CallScope();

  static HostCall current();

 private:
  HostCall call_;
  CallScope* outer_;
};

}  // namespace softwarp::check
