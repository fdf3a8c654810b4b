// What the checkers of asynchronous work share: the other checkers' state for each block of one cluster.
#pragma once

#include <vector>

#include "check/races.hpp"
#include "check/undefined.hpp"
#include "exec/async_observer.hpp"
#include "exec/cluster.hpp"

namespace softwarp::check {

struct BlockView {
  Races::BlockState* races = nullptr;
  Undefined::BlockState* undefined = nullptr;
};

struct ClusterView {
  const Subject& subject;
  Reporter& reporter;
  std::vector<BlockView> blocks;  // by rank

  Ordering& ordering(const exec::Block& block) const { return blocks[block.rank].races->ordering; }
  Ordering& ordering(const exec::Warp& warp) const { return ordering(*warp.block); }
  // Of the instruction that the lanes are running.
  Stamp stamp(const exec::Warp& warp, Mask lanes) const {
    return ordering(warp).stamp(warp.index, lanes, warp.block->site);
  }
  Event event(std::string what, const Stamp& stamp) const {
    const uint32_t thread = stamp.warp % exec::kMaxWarps * exec::kWarpSize + std::countr_zero(stamp.lanes);
    return reporter.event(std::move(what), {stamp.block(), thread}, stamp.site);
  }
  std::string_view opcode(uint32_t site) const { return subject.unit.strings[subject.unit.sites[site].opcode]; }
};

// The completion of asynchronous work is a time of an actor in a Clock, which no thread is: so threads know of it only
// by waiting, or through those who have.
struct Milestone {
  uint64_t actor = 0;
  uint32_t time = 0;

  Clock clock() const { return {actor, time}; }
};

// An operation that signals an mbarrier is known by that, and by its serial number.
inline Milestone milestone_at(exec::SharedPlace barrier, const exec::Issuer& issuer) {
  return {uint64_t{1} << 63 | number_of(*barrier.block) << 20 | barrier.offset, uint32_t(issuer.serial)};
}

}  // namespace softwarp::check
