#include "exec/cluster.hpp"

#include <set>
#include <utility>

#include "exec/async_observer.hpp"
#include "exec/mbarrier.hpp"
#include "ir/cluster.hpp"

namespace softwarp::exec {

void Cluster::start(std::span<Block* const> blocks, std::optional<uint64_t> seed) {
  blocks_ = blocks;
  running = blocks[0];
  ended_ = exited_warps_ = 0;
  states_.clear();
  arrived_.clear();
  has_arrivals_ = false;
  if (has_awaited_) std::fill_n(awaited_.begin(), blocks.size() * kMaxWarps, std::nullopt);
  has_awaited_ = false;
  async_.start(seed);
}

void Cluster::end_block(Block& block) {
  async_.end_block(block);
  for (const KeptState& kept : states_) {
    if (kept.rank == block.rank) kept.state->block_ended(block);
  }
  ended_ |= 1U << block.rank;
  if (has_ended()) states_.clear();
}

bool Cluster::make_progress() { return notice_exits() || open_barrier() || async_.complete_all(); }

// Warps that exit give up what others may be waiting for, such as their registers, so those must look again.
bool Cluster::notice_exits() {
  unsigned exited = 0;
  for (const Block* block : blocks_) {
    for (const Warp& warp : std::span(block->warps, block->warp_count)) exited += warp.live == 0;
  }
  if (exited_warps_ == exited) return false;
  exited_warps_ = exited;
  for (Block* block : blocks_) ++block->phases;
  return true;
}

Block& Cluster::block(unsigned rank) const {
  if (rank >= blocks_.size()) {
    fail(Failure::Trap, "a cluster of {} has no block of rank {}", blocks_.size(), rank);
  }
  return *blocks_[rank];
}

SharedPlace Cluster::locate(uint32_t cluster_address) const {
  return {&block(cluster_address >> ir::kRankShift), cluster_address & ir::kOffsetMask};
}

std::optional<SharedPlace> Cluster::find(const void* pointer) const {
  const uint64_t distance = reinterpret_cast<uint64_t>(pointer) - reinterpret_cast<uint64_t>(blocks_[0]->shared);
  if (distance >> ir::kRankShift >= blocks_.size()) return std::nullopt;
  return locate(uint32_t(distance));
}

std::string Cluster::describe_mbarriers(const Block& block) const {
  std::set<uint32_t> offsets;
  for (const Warp& warp : std::span(block.warps, block.warp_count)) {
    const std::optional<uint32_t> offset = awaited_[block.rank * kMaxWarps + warp.index];
    if (offset && warp.live) offsets.insert(*offset);
  }
  std::string text;
  for (const uint32_t offset : offsets) {
    text += fmt::format("\n  the mbarrier at shared address {:#x} {}", offset,
                        describe_needs(read_mbarrier({blocks_[block.rank], offset})));
  }
  return text;
}

void Cluster::arrive(Warp& warp, Mask lanes, bool releases) {
  arrived_.resize(blocks_.size());
  // Threads that exited since the last arrival may have been all that the barrier was waiting for.
  if (arrived_[warp.block->rank][warp.index] & lanes && !open_barrier()) {
    fail(Failure::IllegalInstruction, "a thread arrives at the cluster's barrier twice, without waiting in between");
  }
  arrived_[warp.block->rank][warp.index] |= lanes;
  has_arrivals_ = true;
  if (AsyncObserver* observer = async_observer(*warp.block)) observer->cluster_barrier_reached(warp, lanes, releases);
  open_barrier();
}

Mask Cluster::try_wait(Warp& warp, Mask lanes) {
  if (has_arrivals_ && arrived_[warp.block->rank][warp.index] & lanes && !open_barrier()) {
    lanes &= ~arrived_[warp.block->rank][warp.index];
  }
  AsyncObserver* observer = async_observer(*warp.block);
  if (observer && lanes) observer->cluster_barrier_passed(warp, lanes);
  return lanes;
}

// Threads that have exited hold nobody up. The last warps are the likeliest to be missing.
bool Cluster::open_barrier() {
  if (!has_arrivals_) return false;
  for (size_t rank = blocks_.size(); rank-- > 0;) {
    const Block& block = *blocks_[rank];
    if (has_ended(block)) continue;
    for (unsigned w = block.warp_count; w-- > 0;) {
      if (block.warps[w].live & ~arrived_[rank][w]) return false;
    }
  }
  arrived_.assign(blocks_.size(), {});
  has_arrivals_ = false;
  for (Block* block : blocks_) ++block->phases;
  if (AsyncObserver* observer = async_observer(*blocks_[0])) observer->cluster_barrier_opened(*this);
  return true;
}

}  // namespace softwarp::exec
