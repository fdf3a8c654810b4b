#include "device/engine/monitor.hpp"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <thread>
#include <utility>

#include "debug/agent.hpp"
#include "device/engine/launch_services.hpp"
#include "device/engine/thread_pool.hpp"
#include "support/names.hpp"

namespace softwarp::device {
namespace {

constexpr std::chrono::milliseconds kTick(100);
// Ctrl-C during shorter launches is the host's business alone.
constexpr uint64_t kTicksUntilLong = 20;
constexpr uint64_t kTicksUntilSleep = 50;
constexpr std::string_view kEraseLine = "\x1b[K";

struct Work {
  const void* owner;
  const std::string* symbol;
  RunningGrid* grid;  // null for a compile
  uint64_t start;
};

std::atomic<bool> is_interrupted = false;
struct sigaction host_action;

// Ours stands in front only while a launch is long, and only once.
void on_interrupt(int number, siginfo_t* info, void* context) {
  sigaction(SIGINT, &host_action, nullptr);
  is_interrupted = true;
  if (host_action.sa_handler == SIG_DFL) return;
  if (host_action.sa_flags & SA_SIGINFO) {
    host_action.sa_sigaction(number, info, context);
  } else {
    host_action.sa_handler(number);
  }
}

void catch_interrupt(bool catches) {
  struct sigaction action;
  sigaction(SIGINT, nullptr, &action);
  if ((action.sa_sigaction == on_interrupt) == catches || action.sa_handler == SIG_IGN) return;
  if (catches) {
    host_action = action;
    action.sa_sigaction = on_interrupt;
    action.sa_flags |= SA_SIGINFO;
  }
  sigaction(SIGINT, catches ? &action : &host_action, nullptr);
}

class Monitor {
 public:
  static Monitor& get() {
    static Monitor& only = *new Monitor;
    return only;
  }

  void add(const void* owner, const std::string& symbol, RunningGrid* grid) {
    const std::lock_guard lock(mutex_);
    works_.push_back({owner, &symbol, grid, ticks_});
    idle_ticks_ = 0;
    if (is_asleep_) has_work_.notify_one();
    is_asleep_ = false;
  }

  void remove(const void* owner, const RunningGrid* grid) {
    const std::lock_guard lock(mutex_);
    std::erase_if(works_, [&](const Work& work) { return work.owner == owner; });
    if (has_long_work_) attend();
    if (!grid || !grid->error) return;
    for (const Work& other : works_) {
      if (other.grid && other.grid->launch.services == grid->launch.services && !other.grid->stop)
        other.grid->fail_with(grid->error->failure(), grid->error->what());
    }
  }

  void end_launches() {
    const std::lock_guard lock(mutex_);
    stop_grids();
  }

  // Whether Ctrl-C would have ended the process, had we not held it back.
  bool must_end_process() const { return must_end_process_; }

 private:
  Monitor() {
    try {
      start_thread("softwarp-watch", [this] { watch(); });
    } catch (const Error& error) {
      report(fmt::format("{}; long launches will show no progress", error.what()));
    }
  }

  [[noreturn]] void watch() {
    for (;; std::this_thread::sleep_for(kTick)) {
      std::unique_lock lock(mutex_);
      ++ticks_;
      attend();
      is_asleep_ = works_.empty() && ++idle_ticks_ > kTicksUntilSleep;
      has_work_.wait(lock, [&] { return !is_asleep_; });
    }
  }

  void attend() {
    const auto is_long = [&](const Work& work) { return ticks_ - work.start >= kTicksUntilLong; };
    const bool was_long = std::exchange(has_long_work_, std::ranges::any_of(works_, is_long));
    if (!was_long && !has_long_work_) return;
    catch_interrupt(
        std::ranges::any_of(works_, [&](const Work& work) { return work.grid && is_long(work) && !work.grid->stop; }));
    if (is_interrupted.exchange(false)) {
      must_end_process_ = host_action.sa_handler == SIG_DFL;
      if (!stop_grids() && must_end_process_) kill(getpid(), SIGINT);
    }
    // The cursor goes back, so that a message which comes in between overwrites this line.
    const std::string line = fmt::format("{}{}\r", kEraseLine, has_long_work_ ? describe(works_.front()) : "");
    if (shows_progress_) std::ignore = write(STDERR_FILENO, line.data(), line.size());
  }

  std::string describe(const Work& work) const {
    constexpr size_t kMaxName = 36;  // so that the line fits 80 columns
    const std::string name = base_name(*work.symbol).substr(0, kMaxName);
    const auto seconds = (ticks_ - work.start) * kTick / std::chrono::seconds(1);
    if (!work.grid) return fmt::format("softwarp: compiling {} ({} s)", name, seconds);
    const uint64_t started = std::min<uint64_t>(work.grid->next_cluster, work.grid->size);
    const exec::Launch& launch = work.grid->launch;
    return fmt::format("softwarp: {}: block {} of {} ({} s)", name, started * launch.cluster.volume(),
                       launch.grid.volume(), seconds);
  }

  bool stop_grids() {
    bool any = false;
    for (const Work& work : works_) {
      if (work.grid)
        work.grid->fail_with(Failure::Timeout, fmt::format("kernel {} was interrupted", short_name(*work.symbol)));
      any |= work.grid != nullptr;
    }
    return any;
  }

  const bool shows_progress_ = isatty(STDERR_FILENO) && !debug::Agent::is_wanted();
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::vector<Work> works_;  // oldest first
  uint64_t ticks_ = 0;
  uint64_t idle_ticks_ = 0;
  bool is_asleep_ = false;
  bool has_long_work_ = false;
  std::atomic<bool> must_end_process_ = false;
};

}  // namespace

MonitoredLaunch::MonitoredLaunch(RunningGrid& grid) : grid_(grid) {
  Monitor::get().add(this, grid.unit.functions[0].name, &grid);
}

MonitoredLaunch::~MonitoredLaunch() {
  Monitor::get().remove(this, &grid_);
  if (!Monitor::get().must_end_process()) return;
  services_of(grid_.launch).flush_output();
  if (grid_.error) report(grid_.error->what());
  kill(getpid(), SIGINT);
}

MonitoredCompile::MonitoredCompile(const std::string& symbol) { Monitor::get().add(this, symbol, nullptr); }

MonitoredCompile::~MonitoredCompile() { Monitor::get().remove(this, nullptr); }

void end_launches() { Monitor::get().end_launches(); }

}  // namespace softwarp::device
