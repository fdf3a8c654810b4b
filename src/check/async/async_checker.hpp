#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "check/async/cluster_view.hpp"

namespace softwarp::check {

// Checks what no single load or store shows: asynchronous work, mbarriers, and the blocks of a cluster. It keeps
// nothing for a cluster that has none of those.
class AsyncChecker final : public exec::AsyncObserver {
 public:
  using ViewOf = std::function<BlockView(const exec::Block&)>;

  AsyncChecker(const Subject& subject, Reporter& reporter, ViewOf view_of);
  ~AsyncChecker();

  void block_ended(exec::Block& block);
  // In shared or global memory, and in bounds.
  void access(const interp::MemoryAccess& access) {
    if (!clusters_.empty() || access.owner != access.step.warp.block) meet_access(access);
  }
  // Whether a finding says why the launch could not go on.
  bool has_explained_deadlock() const { return has_explained_deadlock_; }

  bool issued(const exec::AsyncOperation& operation, const exec::Completion* completion) override;
  void awaited(const exec::AsyncOperation& operation, Mask lanes, bool reads_only) override;
  void arrival_issued(const exec::Issuer& issuer, exec::SharedPlace barrier) override;
  void signalling(const exec::Issuer& issuer, exec::SharedPlace barrier) override;
  void result_used_early(exec::Warp& warp, Mask lanes, const exec::Issuer& issuer) override;
  bool accessed(exec::Warp& warp, Mask lanes, const exec::ByteRange& range) override;
  void proxy_fenced(exec::Warp& warp, Mask lanes, ir::ProxyFenceSpaces spaces) override;
  void mbarrier_used(exec::Warp& warp, Mask lanes, exec::SharedPlace barrier, ir::MbarrierUse use) override;
  void mbarrier_changed(exec::SharedPlace barrier, ir::MbarrierState before, ir::MbarrierState after) override;
  void mbarrier_tested(exec::Warp& warp, Mask lanes, exec::SharedPlace barrier, ir::MbarrierUse use,
                       bool passed) override;
  void cluster_barrier_reached(exec::Warp& warp, Mask lanes, bool releases) override;
  void cluster_barrier_opened(exec::Cluster& cluster) override;
  void cluster_barrier_passed(exec::Warp& warp, Mask lanes) override;
  void deadlocked(exec::Cluster& cluster) override;

 private:
  struct ClusterState;

  ClusterState& state_of(exec::Cluster& cluster);
  ClusterState& state_of(const exec::Warp& warp) { return state_of(*warp.block->cluster); }
  void meet_access(const interp::MemoryAccess& access);

  const Subject& subject_;
  Reporter& reporter_;
  ViewOf view_of_;
  std::unordered_map<const exec::Cluster*, std::unique_ptr<ClusterState>> clusters_;
  std::vector<exec::ByteRange> ranges_;
  bool has_explained_deadlock_ = false;
};

}  // namespace softwarp::check
