#pragma once

#include <functional>

#include "check/timeline.hpp"

namespace softwarp::check {

// Bars the host from the pinned and managed memory that streams have used and that it has not waited for. Only pages
// that were used whole are barred, so that a correct program never faults, nor has a system call refused.
class HostGuards {
 public:
  // While they are lifted.
  void add(const Party& party, const Region& allocation);
  void drop(const std::function<bool(const Party&)>& is_over);
  // Drops the guard that bars an address, and says whose it was.
  std::optional<Party> take(uint64_t address);

  // Pages are barred to all threads alike, so the guards are lifted while any stream is at work.
  void lift();
  void apply();

 private:
  struct Guard {
    Party party;  // with all of the bytes that the activity uses alike
    uint64_t start = 0;
    uint64_t end = 0;
  };

  std::vector<Guard> guards_;
  bool is_applied_ = false;
};

}  // namespace softwarp::check
