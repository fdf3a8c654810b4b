#pragma once

#include <array>
#include <map>
#include <optional>

#include "check/async/cluster_view.hpp"
#include "check/async/neighbours.hpp"

namespace softwarp::check {

// Follows how one cluster's mbarriers order its threads, and finds wrong counts of bytes and of arrivals.
class Mbarriers {
 public:
  Mbarriers(const ClusterView& view, const Neighbours& neighbours) : view_(view), neighbours_(neighbours) {}

  void used(exec::Warp& warp, Mask lanes, exec::SharedPlace place, ir::MbarrierUse use);
  void tested(exec::Warp& warp, Mask lanes, exec::SharedPlace place, ir::MbarrierUse use, bool passed);
  void changed(exec::SharedPlace place, ir::MbarrierState before, ir::MbarrierState after);
  // Work that will signal the barrier, and what that will tell those who wait. An arrival has no bytes.
  void promised(const exec::Issuer& issuer, exec::SharedPlace place, std::optional<uint32_t> bytes, Clock news);
  void signalling(const exec::Issuer& issuer, exec::SharedPlace place);
  void block_ended(const exec::Block& block);
  // Returns whether it found an mbarrier to blame.
  bool report_deadlock();
  bool has_found_fault() const { return has_found_fault_; }

  // The warp's latest wait on the barrier, if that passed on a phase which the warp had seen already.
  std::optional<Stamp> stale_wait(const exec::Warp& warp, exec::SharedPlace place) const;

 private:
  struct Promise {
    Stamp issue;
    std::optional<uint32_t> bytes;
    Clock news;
  };
  struct Watcher {
    uint32_t phases = 0;  // that had ended when it last passed
    Stamp stale;
    Stamp failed;  // its latest test, unless one has passed since
  };
  struct Barrier {
    ir::MbarrierState state{};
    Stamp init;
    Clock arrived;
    Clock completed;
    uint32_t phases = 0;
    // In the current phase.
    uint64_t expected_bytes = 0;
    uint64_t brought_bytes = 0;
    Stamp expectation;
    Stamp copy;
    std::map<uint64_t, Promise> promises;  // by their serial numbers
    std::map<uint32_t, Watcher> watchers;  // by their warps' numbers in the launch
  };
  using Key = std::pair<unsigned, uint32_t>;  // rank and offset

  static Key key_of(exec::SharedPlace place) { return {place.block->rank, place.offset}; }
  Barrier& initialized(exec::Warp& warp, Mask lanes, exec::SharedPlace place);
  void report_bytes(const Barrier& barrier, uint32_t offset, uint64_t brought, const Stamp& copy, const Stamp& waiter);
  void report_arrivals(const Barrier& barrier, uint32_t offset, const Stamp& waiter);

  const ClusterView& view_;
  const Neighbours& neighbours_;
  std::map<Key, Barrier> barriers_;
  bool has_found_fault_ = false;
};

}  // namespace softwarp::check
