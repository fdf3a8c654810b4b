// What the device tells the checker about the order of its work. Without checking, points are known once they are
// reached, and the rest does nothing.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "check/host_stack.hpp"
#include "device/work/queue.hpp"

namespace softwarp::device {
class Stream;
}

namespace softwarp::device::ordering {

// Whether a point is reached and the program has waited for it, so that nothing later needs to. A wait that is left out
// because the work happens to be done would hide a race.
bool is_known(const Point& point);
// For a query, whose answer tells the host as much as a wait does.
bool have_happened(const std::vector<Point>& points);

// One call of the driver. It must outlast that call's hold of the device's lock.
class ApiCall {
 public:
  explicit ApiCall(std::string_view entry_point);
  ApiCall(const ApiCall&) = delete;
  ~ApiCall();

 private:
  friend void note_push(Queue& queue);

  std::optional<check::CallScope> scope_;
  Point last_pushed_;
};

void note_push(Queue& queue);
void note_wait(const Queue& queue, uint64_t count);
void note_new_stream();
// From now on each call returns only when its work has ended, where that is safe. Pinned memory is barred to the host
// only then, and a pool's pieces are known only as they are now.
void keep_pace();
// How many tasks have been pushed in all, and whether the first so many have all ended.
uint64_t task_count();
bool have_ended(uint64_t count);

// Lasts while a queue's next task runs, or else a copy that the host makes itself.
class Turn {
 public:
  explicit Turn(const Queue* queue);
  Turn(const Turn&) = delete;
  ~Turn();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The running task may wait for others, or the host for it, in ways that the checker cannot see.
void may_wait();
void may_signal();

// These are for stream-ordered memory. The first puts a task into the stream, and the second is called by one.
void allocate_in(Stream& stream, uint64_t address, uint64_t bytes);
void note_free(uint64_t address, uint64_t bytes);

}  // namespace softwarp::device::ordering
