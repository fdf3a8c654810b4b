// How a launch is watched on several threads, and from compiled code.
#pragma once

#include "exec/warp.hpp"
#include "support/error.hpp"

namespace softwarp::exec {

struct RoutineCall;

// One worker's listener to the routine Probe.
struct Probes {
  virtual ~Probes() = default;
  virtual void probe(const RoutineCall& call) = 0;
  // Offered each block before it starts. Returns true if it has run that block itself.
  virtual bool run_instead(Dim3 /*index*/) { return false; }
};

class Audience {
 public:
  virtual unsigned most_workers() const = 0;
  // Each worker calls this on its own thread, to get the observer and probes for its blocks.
  virtual void attend(Block& prototype) = 0;
  // On the worker's thread, while the block is still as it was. Null if the error is no block's.
  virtual void launch_failed(const Error&, const Block*) {}

 protected:
  ~Audience() = default;
};

}  // namespace softwarp::exec
