// One thread looks after work that takes long. On a terminal it shows how that is going, and it lets Ctrl-C end a
// launch.
#pragma once

#include <string>

#include "device/engine/running_grid.hpp"

namespace softwarp::device {

// Known to the monitor for as long as it lives.
class MonitoredLaunch {
 public:
  explicit MonitoredLaunch(RunningGrid& grid);
  // A fault ends all the work of its context, as on a GPU: another grid may be waiting for the one that failed.
  ~MonitoredLaunch();

 private:
  RunningGrid& grid_;
};

class MonitoredCompile {
 public:
  explicit MonitoredCompile(const std::string& symbol);
  ~MonitoredCompile();
};

// They fail as they do at their timeout, and say where their warps stand.
void end_launches();

}  // namespace softwarp::device
