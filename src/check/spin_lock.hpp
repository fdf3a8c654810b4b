#pragma once

#include <atomic>
#include <thread>

#include "exec/faults.hpp"
#include "exec/warp.hpp"

namespace softwarp::check {

// For what a launch's workers share. A wild access abandons its thread's locks, so waiting ends with the launch.
class SpinLock {
 public:
  void lock(const exec::Block& block) {
    constexpr unsigned kSpins = 256;
    for (unsigned tries = 0; is_held_.load(std::memory_order_relaxed) || is_held_.exchange(true); ++tries) {
      if (tries < kSpins) continue;
      if (block.stop->load(std::memory_order_relaxed)) throw exec::fault(Failure::Timeout);
      std::this_thread::yield();
    }
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_held_ = false;
};

}  // namespace softwarp::check
