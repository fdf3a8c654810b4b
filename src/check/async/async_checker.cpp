#include "check/async/async_checker.hpp"

#include "check/async/neighbours.hpp"
#include "check/async/ranges.hpp"
#include "check/async/transfers.hpp"

namespace softwarp::check {

using exec::AsyncKind;
using exec::ByteRange;
using exec::Issuer;
using exec::SharedPlace;
using exec::Warp;

struct AsyncChecker::ClusterState {
  ClusterView view;
  Neighbours neighbours{view};
  Mbarriers mbarriers{view, neighbours};
  ProxyFences fences{view};
  Transfers transfers{view, mbarriers};
  // A warpgroup's wgmma is one operation, which each of its warps issues. They know it by its number in their order.
  std::map<const Warp*, uint32_t> wgmma_counts;
  std::unordered_map<uint64_t, uint32_t> wgmma_numbers;  // of those that are not awaited yet, by their serial numbers

  // For an operation in a group. Its actor is among those that Ordering leaves free after a warp's own.
  Milestone milestone(const Issuer& issuer, bool of_reads) const {
    constexpr unsigned kWarpsInGroup = 4;
    constexpr unsigned kFirstFree = 33;
    unsigned warp = issuer.warp->index;
    if (issuer.kind == AsyncKind::Wgmma) warp -= warp % kWarpsInGroup;
    if (issuer.kind == AsyncKind::TensorCore) warp = 0;
    const uint64_t number = number_of(*issuer.warp->block) * exec::kMaxWarps + warp;
    const bool reads_apart = of_reads && issuer.kind == AsyncKind::Bulk;
    return {number << 7 | (kFirstFree + 2 * unsigned(issuer.kind) + reads_apart),
            issuer.kind == AsyncKind::Wgmma ? wgmma_numbers.at(issuer.serial) : uint32_t(issuer.serial)};
  }

  void touch(const Warp& warp, Mask lanes, SharedPlace place, bool is_awaited) {
    if (place.block != warp.block) neighbours.access(warp, lanes, warp.block->site, place, is_awaited);
  }
};

AsyncChecker::AsyncChecker(const Subject& subject, Reporter& reporter, ViewOf view_of)
    : subject_(subject), reporter_(reporter), view_of_(std::move(view_of)) {}

AsyncChecker::~AsyncChecker() = default;

AsyncChecker::ClusterState& AsyncChecker::state_of(exec::Cluster& cluster) {
  std::unique_ptr<ClusterState>& state = clusters_[&cluster];
  if (state) return *state;
  state.reset(new ClusterState{{subject_, reporter_}});
  for (const exec::Block* block : cluster.blocks()) state->view.blocks.push_back(view_of_(*block));
  return *state;
}

void AsyncChecker::block_ended(exec::Block& block) {
  if (!clusters_.contains(block.cluster)) return;
  ClusterState& state = state_of(*block.cluster);
  state.mbarriers.block_ended(block);
  const Clock known = state.neighbours.block_ended(block);
  // A missing wait that has been reported leaves work in flight too.
  if (!state.transfers.has_found_race() && !state.mbarriers.has_found_fault())
    state.transfers.block_ended(block, known);
  if (block.cluster->has_ended()) clusters_.erase(block.cluster);
}

void AsyncChecker::meet_access(const interp::MemoryAccess& access) {
  Warp& warp = access.step.warp;
  if (!access.lanes) return;
  ClusterState& state = state_of(warp);
  const auto place_of = [&](unsigned lane) { return SharedPlace{access.owner, uint32_t(access.addresses[lane])}; };
  if (access.owner != warp.block)
    state.neighbours.access(warp, access.lanes, access.site(), place_of(std::countr_zero(access.lanes)), true);
  if (state.transfers.is_empty()) return;
  ByteRange::Use use = access.op() == ir::Op::Load ? ByteRange::Use::Read : ByteRange::Use::Write;
  if (access.op() == ir::Op::Atomic) use = ByteRange::Use::Reduce;
  for (const unsigned lane : exec::LanesOf(access.lanes)) {
    const Transfers::Party party{warp, Mask{1} << lane, access.site(), use, false};
    if (access.is_shared()) {
      state.transfers.access_shared(party, place_of(lane), access.bytes);
    } else {
      state.transfers.access_global(party, access.addresses[lane], access.bytes);
    }
  }
}

bool AsyncChecker::issued(const exec::AsyncOperation& operation, const exec::Completion* completion) {
  const Issuer& issuer = operation.issuer;
  Warp& warp = *issuer.warp;
  exec::Cluster& cluster = *warp.block->cluster;
  ClusterState& state = state_of(cluster);
  ranges_.clear();
  operation.list_ranges(ranges_);
  Transfers::Transfer transfer{state.view.stamp(warp, issuer.lanes)};
  if (issuer.kind == AsyncKind::Wgmma) state.wgmma_numbers[issuer.serial] = ++state.wgmma_counts[&warp];
  if (completion) {
    transfer.done = transfer.has_read = milestone_at(completion->barrier, issuer);
    transfer.barrier = completion->barrier;
    state.touch(warp, issuer.lanes, completion->barrier, false);
    state.mbarriers.promised(issuer, completion->barrier, completion->bytes, transfer.done.clock());
  } else {
    transfer.done = state.milestone(issuer, false);
    transfer.has_read = state.milestone(issuer, true);
    // CUTLASS's kernels for Blackwell exit without waiting for their last stores.
    transfer.may_outlive_block = issuer.kind == AsyncKind::Bulk;
  }
  if (!are_in_bounds(state.view, warp, issuer.lanes, ranges_)) return false;
  if (ranges_.empty()) return true;

  transfer.reduces = ranges_.back().use == ByteRange::Use::Reduce;
  const Transfers::Id id = state.transfers.add(transfer);
  const Clock fenced = state.fences.visible_to(warp, issuer.lanes);
  for (const ByteRange& range : ranges_) {
    const Transfers::Party party{warp, issuer.lanes, issuer.site, range.use, true};
    if (const std::optional<SharedPlace> place = cluster.find(range.first)) {
      state.touch(warp, issuer.lanes, *place, false);
      state.transfers.meet_threads(party, *place, range.bytes, &fenced);
      state.transfers.access_shared(party, *place, range.bytes, id);
    } else {
      state.transfers.access_global(party, reinterpret_cast<uint64_t>(range.first), range.bytes, id);
    }
  }
  note_written(state.view, cluster, ranges_);
  return true;
}

void AsyncChecker::awaited(const exec::AsyncOperation& operation, Mask lanes, bool reads_only) {
  const Issuer& issuer = operation.issuer;
  ClusterState& state = state_of(*issuer.warp);
  Clock news = state.milestone(issuer, true).clock();
  if (!reads_only) news.join(state.milestone(issuer, false).clock());
  state.view.ordering(*issuer.warp).acquire(issuer.warp->index, lanes, news);
  if (lanes == issuer.lanes) state.wgmma_numbers.erase(issuer.serial);
}

void AsyncChecker::arrival_issued(const Issuer& issuer, SharedPlace barrier) {
  ClusterState& state = state_of(*issuer.warp);
  Clock news = state.view.ordering(*issuer.warp).snapshot(issuer.warp->index, issuer.lanes);
  news.join(state.milestone(issuer, false).clock());
  state.touch(*issuer.warp, issuer.lanes, barrier, false);
  state.mbarriers.promised(issuer, barrier, std::nullopt, std::move(news));
}

void AsyncChecker::signalling(const Issuer& issuer, SharedPlace barrier) {
  state_of(*issuer.warp).mbarriers.signalling(issuer, barrier);
}

void AsyncChecker::result_used_early(Warp& warp, Mask lanes, const Issuer& issuer) {
  const ClusterView& view = state_of(warp).view;
  reporter_.add(Kind::Race, warp.block->site, issuer.site, [&] {
    const Thread other = thread_of(*issuer.warp, std::countr_zero(issuer.lanes));
    return Finding(
        Kind::Race, "use of a tensor core's result that was not waited for",
        {view.event("Use", view.stamp(warp, lanes)), reporter_.event("Asynchronous write", other, issuer.site)});
  });
}

bool AsyncChecker::accessed(Warp& warp, Mask lanes, const ByteRange& range) {
  ClusterState& state = state_of(warp);
  if (!are_in_bounds(state.view, warp, lanes, {&range, 1})) return false;
  if (const std::optional<SharedPlace> place = warp.block->cluster->find(range.first)) {
    const Transfers::Party party{warp, lanes, warp.block->site, range.use, false};
    state.transfers.meet_threads(party, *place, range.bytes, nullptr);
    state.transfers.access_shared(party, *place, range.bytes);
  }
  note_written(state.view, *warp.block->cluster, {&range, 1});
  return true;
}

void AsyncChecker::proxy_fenced(Warp& warp, Mask lanes, ir::ProxyFenceSpaces spaces) {
  if (spaces & ir::kFencesShared) state_of(warp).fences.fence(warp, lanes);
}

void AsyncChecker::mbarrier_used(Warp& warp, Mask lanes, SharedPlace barrier, ir::MbarrierUse use) {
  ClusterState& state = state_of(warp);
  state.touch(warp, lanes, barrier, ir::arrives(use.kind) && !use.relaxed);
  state.mbarriers.used(warp, lanes, barrier, use);
}

void AsyncChecker::mbarrier_changed(SharedPlace barrier, ir::MbarrierState before, ir::MbarrierState after) {
  state_of(*barrier.block->cluster).mbarriers.changed(barrier, before, after);
}

void AsyncChecker::mbarrier_tested(Warp& warp, Mask lanes, SharedPlace barrier, ir::MbarrierUse use, bool passed) {
  state_of(warp).mbarriers.tested(warp, lanes, barrier, use, passed);
}

void AsyncChecker::cluster_barrier_reached(Warp& warp, Mask lanes, bool releases) {
  state_of(warp).neighbours.barrier_reached(warp, lanes, releases);
}

void AsyncChecker::cluster_barrier_opened(exec::Cluster& cluster) {
  state_of(cluster).neighbours.barrier_opened(cluster);
}

void AsyncChecker::cluster_barrier_passed(Warp& warp, Mask lanes) {
  state_of(warp).neighbours.barrier_passed(warp, lanes);
}

void AsyncChecker::deadlocked(exec::Cluster& cluster) {
  has_explained_deadlock_ = state_of(cluster).mbarriers.report_deadlock();
}

}  // namespace softwarp::check
