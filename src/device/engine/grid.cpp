#include "device/engine/grid.hpp"

#include <algorithm>
#include <condition_variable>
#include <thread>

#include "device/engine/monitor.hpp"
#include "device/engine/thread_pool.hpp"
#include "support/demangle.hpp"
#include "support/settings.hpp"

namespace softwarp::device {
namespace {

uint32_t local_bytes(const ir::Unit& unit, const exec::Launch& launch) {
  return unit.functions[0].frame_bytes + (unit.uses_stack ? launch.stack_bytes : 0);
}

// Stops a grid that runs past the timeout.
class Watchdog {
 public:
  explicit Watchdog(RunningGrid& grid)
      : thread_([this, &grid] {
          std::unique_lock lock(mutex_);
          const double seconds = settings().timeout_seconds;
          if (changed_.wait_for(lock, std::chrono::duration<double>(seconds), [&] { return has_ended_; })) return;
          grid.fail_with(Failure::Timeout, fmt::format("kernel {} ran past the timeout of {} s",
                                                       demangle(grid.unit.functions[0].name), seconds));
        }) {}
  ~Watchdog() {
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
    changed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_ended_ = false;
  std::jthread thread_;
};

}  // namespace

void RunningGrid::fail_with(Failure failure, const std::string& message) {
  const std::lock_guard lock(mutex);
  if (!error) {
    error.emplace(failure, message);
  } else if (error->failure() == Failure::Timeout && failure == Failure::Timeout) {
    error = Error(failure, error->what() + ("\n" + message));
  }
  stop = true;
}

void run_grid(const ir::Unit& unit, const exec::Launch& launch, CodeChoice& choice, exec::Audience* audience) {
  RunningGrid grid{unit, launch, choice, audience};
  if (!settings().shuffle) grid.workers = unsigned(std::min<uint64_t>(settings().threads, grid.size));
  if (audience) grid.workers = std::min(grid.workers, audience->most_workers());
  grid.prototype = {.launch = &launch,
                    .shared_bytes = unit.dynamic_shared_offset + launch.dynamic_shared_bytes,
                    .local_bytes = local_bytes(unit, launch),
                    .stop = &grid.stop};
  {
    const MonitoredLaunch monitored(grid);
    std::optional<Watchdog> watchdog;
    if (settings().timeout_seconds > 0) watchdog.emplace(grid);
    Crew::run(grid.workers - 1, [&](Crew& crew) { work_on(grid, crew); });
  }
  if (grid.error) throw Error(*grid.error);
}

}  // namespace softwarp::device
