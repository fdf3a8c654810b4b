#pragma once

#include <deque>
#include <map>

#include "check/async/cluster_view.hpp"

namespace softwarp::check {

// Bulk copies and tensor cores read through the async proxy, and see a thread's store only if a proxy fence comes
// between the two. Any thread's fence will do that is ordered after the store and before the reader's issue.
class ProxyFences {
 public:
  explicit ProxyFences(const ClusterView& view) : view_(view) {}

  void fence(const exec::Warp& warp, Mask lanes);
  // The stores that an operation which these lanes issue now is sure to see.
  Clock visible_to(const exec::Warp& warp, Mask lanes) const;

 private:
  struct Fence {
    Stamp stamp;
    Clock covered;
  };
  struct History {
    std::deque<Fence> latest;
    Clock forgotten;  // what older ones covered, which counts as visible to all
  };

  const ClusterView& view_;
  std::map<uint32_t, History> warps_;  // by their numbers in the launch
};

}  // namespace softwarp::check
