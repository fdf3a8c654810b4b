#pragma once

#include <array>
#include <map>

#include "check/async/cluster_view.hpp"

namespace softwarp::check {

// Follows a cluster's barrier, and finds accesses to the shared memory of a block that has exited or that could have.
class Neighbours {
 public:
  explicit Neighbours(const ClusterView& view) : view_(view) {}

  // Of another block's memory. If it `is_awaited`, its owner must know of it before it exits.
  void access(const exec::Warp& warp, Mask lanes, uint32_t site, exec::SharedPlace place, bool is_awaited);
  void barrier_reached(const exec::Warp& warp, Mask lanes, bool releases);
  void barrier_opened(const exec::Cluster& cluster);
  void barrier_passed(const exec::Warp& warp, Mask lanes);
  // Whether a barrier of the cluster, if only a relaxed one, lies between an access and what a block does now.
  bool has_waited_for(const Stamp& earlier, const exec::Block& block) const {
    return Ordering::unknown(earlier, earlier.lanes, owners_[block.rank].executed) != earlier.lanes;
  }
  // Returns all that the block's threads knew to have happened.
  Clock block_ended(const exec::Block& block);

 private:
  // A relaxed arrival publishes nothing, but still shows that what came before it has run.
  struct Arrivals {
    Clock published;
    Clock executed;
  };
  struct Visit {
    Stamp stamp;
    uint32_t offset;
  };
  struct Owner {
    std::map<std::pair<uint32_t, uint32_t>, Visit> visits;  // the latest, by warp and site
    Clock executed;                                         // by the latest barrier that it has passed
  };

  void report(const Visit& visit, const exec::Block& owner, const char* message);

  const ClusterView& view_;
  Arrivals gathering_;
  Arrivals opened_;
  std::array<Owner, exec::Cluster::kMaxBlocks> owners_;
};

}  // namespace softwarp::check
