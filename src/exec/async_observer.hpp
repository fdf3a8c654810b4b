#pragma once

#include "exec/async.hpp"
#include "exec/observer.hpp"
#include "ir/mbarrier.hpp"

namespace softwarp::exec {

// Watches what no single load or store shows. Operations are told of in the program's terms, whenever they are
// performed.
class AsyncObserver {
 public:
  // Returns false to leave the operation's memory alone, since some of it is out of bounds.
  virtual bool issued(const AsyncOperation&) { return true; }
  // These of its lanes have waited for its group.
  virtual void awaited(const AsyncOperation&, Mask, bool /*reads_only*/) {}
  // The next change of this mbarrier is the completion of the operation with this issuer, or the arrival that it asked
  // for.
  virtual void signalling(const Issuer&, SharedPlace, bool /*is_arrival*/) {}

  // A routine reads or writes a range at once, as these lanes of the running instruction.
  virtual bool accessed(Warp&, Mask, const ByteRange&) { return true; }

  virtual void cluster_barrier_reached(Warp&, Mask, bool /*releases*/) {}
  virtual void cluster_barrier_opened(Cluster&) {}
  virtual void cluster_barrier_passed(Warp&, Mask) {}

 protected:
  ~AsyncObserver() = default;
};

inline AsyncObserver* async_observer(const Block& block) {
  return block.observer ? block.observer->async_observer() : nullptr;
}

}  // namespace softwarp::exec
