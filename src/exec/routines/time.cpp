#include <chrono>
#include <thread>

#include "exec/routine.hpp"

namespace softwarp::exec {
namespace {

template <typename Clock>
void give_nanoseconds(const RoutineCall& call) {
  const uint64_t now = std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
  for (const unsigned lane : LanesOf(call.mask)) call.results[0].b64[lane] = now;
}

}  // namespace

// A cycle is a nanosecond.
void read_clock(const RoutineCall& call) { give_nanoseconds<std::chrono::steady_clock>(call); }

void read_global_timer(const RoutineCall& call) { give_nanoseconds<std::chrono::system_clock>(call); }

// PTX lets a sleep be as short as it likes. This one only gives way, as its effect says, since a real one would hold up
// every warp of the worker thread. A long one gives way to other threads too.
void give_way(const RoutineCall& call) {
  constexpr uint32_t kLongNanoseconds = 1000;
  if (call.args[0].b32[*LanesOf(call.mask)] >= kLongNanoseconds) std::this_thread::yield();
}

}  // namespace softwarp::exec
