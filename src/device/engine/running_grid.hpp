#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "device/engine/grid.hpp"
#include "device/engine/thread_pool.hpp"

namespace softwarp::device {

// What the workers of one launch share.
struct RunningGrid {
  const ir::Unit& unit;
  const exec::Launch& launch;
  CodeChoice& choice;
  exec::Audience* audience;
  exec::Block prototype;
  uint64_t size = launch.grid.volume() / launch.cluster.volume();  // in clusters
  unsigned workers = 1;

  alignas(64) std::atomic<bool> stop = false;
  alignas(64) std::atomic<uint64_t> next_cluster = 0;
  std::atomic<uint32_t> next_processor = 0;
  std::mutex mutex;
  std::optional<Error> error;

  // Keeps the first failure, and stops the workers.
  void fail_with(Failure failure, const std::string& message);
};

// Claims and runs clusters on this thread, until none is left or the grid stops.
void work_on(RunningGrid& grid, Crew& crew) noexcept;

}  // namespace softwarp::device
