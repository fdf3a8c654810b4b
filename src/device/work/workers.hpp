#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>

namespace softwarp::device {

// Runs a job at once on a thread of its own, which is taken from a cache and takes no asynchronous signal.
void start_job(std::function<void()> job);

// Spins until a counter reaches a value, since sleeping and waking cost more than a small kernel does. Gives up when
// the time has passed, or at once if there is no core to spare or the thread that counts was last seen on this one.
void spin_until(const std::atomic<uint64_t>& counter, uint64_t value, int counters_core,
                std::chrono::microseconds patience);

}  // namespace softwarp::device
