#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <thread>

namespace softwarp::cli {

// While it lives, and once the work has taken half a second, a line on the terminal says how the work is going.
// It does nothing if standard error is not a terminal.
class Progress {
 public:
  explicit Progress(std::string work);

  void update(size_t done, size_t total) {
    done_ = done;
    total_ = total;
  }

 private:
  void show(const std::stop_token& stop, const std::string& work) const;

  std::atomic<size_t> done_ = 0;
  std::atomic<size_t> total_ = 0;
  std::jthread thread_;
};

}  // namespace softwarp::cli
