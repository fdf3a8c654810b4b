#include "cli/progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>

namespace softwarp::cli {

Progress::Progress(std::string work) {
  if (isatty(STDERR_FILENO) == 0) return;
  thread_ = std::jthread([this, work = std::move(work)](const std::stop_token& stop) { show(stop, work); });
}

void Progress::show(const std::stop_token& stop, const std::string& work) const {
  constexpr const char* kEraseLine = "\x1b[K";
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  int ticks = 0;
  while (!sleeper.wait_for(lock, stop, std::chrono::milliseconds(500), [&] { return stop.stop_requested(); })) {
    const std::string count = total_ > 1 ? fmt::format(" {} of {}", done_.load(), total_.load()) : "";
    // The cursor goes back, so that a message which comes in between overwrites this line.
    std::fputs(fmt::format("{}{}{} ({} s)\r", kEraseLine, work, count, ++ticks / 2).c_str(), stderr);
  }
  if (ticks != 0) std::fputs(kEraseLine, stderr);
}

}  // namespace softwarp::cli
