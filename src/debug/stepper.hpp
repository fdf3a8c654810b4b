#pragma once

#include <optional>
#include <vector>

#include "debug/protocol.hpp"

namespace softwarp::debug {

// Decides when one thread has done a step, next or finish.
class Stepper {
 public:
  // `frames` are where the thread starts.
  Stepper(const Orders& orders, const std::vector<Frame>& frames);

  Thread thread() const { return thread_; }
  // For each instruction that the thread comes to: the frame to show, if it is to stop there.
  std::optional<uint32_t> stop_at(const std::vector<Frame>& frames, bool is_prologue) const;

 private:
  struct Level {
    std::string function;
    std::string file;
    uint32_t line;

    bool operator==(const Level&) const = default;
  };
  std::vector<Level> levels_of(const std::vector<Frame>& frames) const;

  Motion motion_;
  Thread thread_;
  bool has_lines_ = false;  // if not, the lines of the PTX count
  bool skips_libraries_ = false;
  std::vector<Level> start_;  // outermost first
};

}  // namespace softwarp::debug
