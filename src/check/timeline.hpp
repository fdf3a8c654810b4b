// The order that a program asked for among its streams and the host, whatever the order in which things happened.
//
// Each stream is a lane, whose tasks are numbered from 1, and so is the host. A task has a vector clock of all that it
// is bound to follow. When it ends, the memory that it used is compared with the latest uses in the other lanes.
#pragma once

#include <chrono>

#include "check/clock.hpp"
#include "check/footprint.hpp"

namespace softwarp::check {

struct Moment {
  uint64_t lane = 0;  // 0 is the host's
  uint32_t time = 0;
};

// What a task does: a kernel, or else something that has only a name, such as "a copy".
struct Deed {
  std::string name;
  std::shared_ptr<const ir::Unit> kernel;
  exec::Dim3 grid;
  exec::Dim3 block;
};

// One task of a stream, or one copy that the host makes itself.
class Activity {
 public:
  // While it lasts, the thread runs the activity.
  class Running {
   public:
    Running(std::shared_ptr<Activity> activity, const DeviceMemory& memory);
    Running(const Running&) = delete;
    ~Running();

   private:
    std::shared_ptr<Activity> activity_;
    const DeviceMemory& memory_;
    CallScope scope_;
  };

  // It follows all that the host knows to have ended. In the host's lane, the time is chosen here.
  explicit Activity(Moment moment);
  // Null on the host's threads, outside their own copies.
  static Activity* current();

  void add(Deed deed, std::vector<Touch> touches);
  // It may wait for memory to change, and so is taken to follow whatever has started by its end.
  void may_wait();
  // The host may learn from it that it has started, so it counts as ended there. Any thread may call this.
  void may_signal_host();

  Moment moment() const { return moment_; }
  const HostCall& call() const { return call_; }

 private:
  friend class Timeline;

  Moment moment_;
  HostCall call_;
  Clock clock_;
  bool may_wait_ = false;
  std::atomic<bool> has_signalled_ = false;
  std::vector<std::pair<std::shared_ptr<const Deed>, std::vector<Touch>>> deeds_;
};

// One side of a race between streams, or with the host.
struct Party {
  std::shared_ptr<const Activity> activity;
  std::shared_ptr<const Deed> deed;
  Touch touch;

  void describe_in(Finding& finding, bool is_other_side) const;
};

// The current activity, or else the host, has waited for a moment that has now passed.
void note_wait(Moment moment);
bool is_known_to_host(Moment moment);
// For memory that is allocated anew.
void forget_uses(uint64_t address, uint64_t bytes);
// For how long some activity that may wait has been running.
std::chrono::nanoseconds longest_wait();

// Until a program makes a stream, its kernels need not record all that they read.
void note_new_stream();
bool has_streams();

// Reports a fault of the host's, and returns true, if the memory was barred to it because a stream is using it.
bool report_host_touch(uint64_t address, const DeviceMemory& memory);

}  // namespace softwarp::check
