#pragma once

#include "check/global_accesses.hpp"
#include "check/overlay.hpp"
#include "exec/observer.hpp"

namespace softwarp::check {

// Checks the blocks that one worker interprets.
class Checker : public exec::Observer {
 public:
  // A place at which the launch may end.
  struct Stop {
    Kind kind;
    const char* what;
    Thread thread;
    uint32_t site;
  };

  // Whether a finding of its own says why the launch could not go on.
  virtual bool has_explained_deadlock() const = 0;
  // Where this worker's blocks stood, if that may explain the end of the launch.
  virtual std::optional<Stop> stop_for(Failure failure) const = 0;

  bool has_met_undefined = false;
};

// With an overlay, the blocks have run before: global memory stays as it is, and is not looked at for races again.
std::unique_ptr<Checker> make_checker(LaunchState& launch, GlobalAccesses& globals, Overlay* overlay);

}  // namespace softwarp::check
