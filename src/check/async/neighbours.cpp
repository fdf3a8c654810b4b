#include "check/async/neighbours.hpp"

namespace softwarp::check {

void Neighbours::access(const exec::Warp& warp, Mask lanes, uint32_t site, exec::SharedPlace place, bool is_awaited) {
  Visit visit{view_.stamp(warp, lanes), place.offset};
  visit.stamp.site = site;
  if (place.block->cluster->has_ended(*place.block)) {
    report(visit, *place.block, "access to the shared memory of a block that has exited");
  } else if (is_awaited) {
    owners_[place.block->rank].visits[{visit.stamp.warp, site}] = visit;
  }
}

void Neighbours::barrier_reached(const exec::Warp& warp, Mask lanes, bool releases) {
  Ordering& ordering = view_.ordering(warp);
  const Clock all = ordering.snapshot(warp.index, lanes);
  gathering_.executed.join(all);
  gathering_.published.join(releases ? all : ordering.fenced(warp.index, lanes).narrow);
}

// Threads that have exited count as having arrived, but publish nothing.
void Neighbours::barrier_opened(const exec::Cluster& cluster) {
  for (const exec::Block* block : cluster.blocks()) {
    Ordering& ordering = view_.ordering(*block);
    for (const exec::Warp& warp : std::span(block->warps, block->warp_count)) {
      if (const Mask exited = ordering.threads(warp.index) & ~warp.live)
        gathering_.executed.join(ordering.snapshot(warp.index, exited));
    }
  }
  opened_ = gathering_;
}

void Neighbours::barrier_passed(const exec::Warp& warp, Mask lanes) {
  view_.ordering(warp).acquire(warp.index, lanes, opened_.published);
  owners_[warp.block->rank].executed = opened_.executed;
}

Clock Neighbours::block_ended(const exec::Block& block) {
  Ordering& ordering = view_.ordering(block);
  Clock known = owners_[block.rank].executed;
  for (unsigned w = 0; w < block.warp_count; ++w) known.join(ordering.snapshot(w, ordering.threads(w)));
  for (const auto& [key, visit] : owners_[block.rank].visits) {
    if (Ordering::unknown(visit.stamp, visit.stamp.lanes, known) == visit.stamp.lanes)
      report(visit, block, "access to the shared memory of a block that may have exited");
  }
  return known;
}

void Neighbours::report(const Visit& visit, const exec::Block& owner, const char* message) {
  view_.reporter.add(Kind::ExitedBlock, visit.stamp.site, 0, [&] {
    return Finding(
        Kind::ExitedBlock, message, {view_.event("Access", visit.stamp)},
        fmt::format("{} Nothing keeps block ({},{},{}) from exiting first, as a barrier of the cluster would.",
                    view_.reporter.locate(ir::Space::Shared, visit.offset, 1), owner.index.x, owner.index.y,
                    owner.index.z));
  });
}

}  // namespace softwarp::check
