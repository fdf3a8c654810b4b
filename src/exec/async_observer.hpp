#pragma once

#include "exec/async.hpp"
#include "exec/observer.hpp"
#include "ir/async.hpp"
#include "ir/mbarrier.hpp"

namespace softwarp::exec {

// How an operation that is in no group makes itself known.
struct Completion {
  SharedPlace barrier;
  uint32_t bytes = 0;
};

// Watches what no single load or store shows. Operations are told of in the program's terms, whenever they are
// performed.
class AsyncObserver {
 public:
  // Returns false to leave the operation's memory alone, since some of it is out of bounds.
  virtual bool issued(const AsyncOperation&, const Completion*) { return true; }
  // These of its lanes have waited for its group.
  virtual void awaited(const AsyncOperation&, Mask, bool /*reads_only*/) {}
  virtual void arrival_issued(const Issuer&, SharedPlace) {}
  // The next change of this mbarrier is the completion of the operation or arrival that has this issuer.
  virtual void signalling(const Issuer&, SharedPlace) {}

  // These lanes use accumulators or tensor memory that the operation with this issuer has yet to write.
  virtual void result_used_early(Warp&, Mask, const Issuer&) {}

  // A routine reads or writes a range at once, as these lanes of the running instruction.
  virtual bool accessed(Warp&, Mask, const ByteRange&) { return true; }

  virtual void proxy_fenced(Warp&, Mask, ir::ProxyFenceSpaces) {}

  // Each of the lanes is about to change the mbarrier.
  virtual void mbarrier_used(Warp&, Mask, SharedPlace, ir::MbarrierUse) {}
  virtual void mbarrier_changed(SharedPlace, ir::MbarrierState /*before*/, ir::MbarrierState /*after*/) {}
  virtual void mbarrier_tested(Warp&, Mask, SharedPlace, ir::MbarrierUse, bool /*passed*/) {}

  virtual void cluster_barrier_reached(Warp&, Mask, bool /*releases*/) {}
  virtual void cluster_barrier_opened(Cluster&) {}
  virtual void cluster_barrier_passed(Warp&, Mask) {}

  // No lane of the cluster can run, and the launch is about to end.
  virtual void deadlocked(Cluster&) {}

 protected:
  ~AsyncObserver() = default;
};

inline AsyncObserver* async_observer(const Block& block) {
  return block.observer ? block.observer->async_observer() : nullptr;
}

}  // namespace softwarp::exec
