// What the blocks of a cluster share. One thread runs them all, so nothing here needs a lock.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "exec/async.hpp"

namespace softwarp::exec {

// What a family of routines keeps for a block, such as its tensor memory. It is destroyed when the cluster ends.
class BlockState {
 public:
  virtual ~BlockState() = default;

  // All of the block's threads have exited, and what they issued has completed. This may throw an Error.
  virtual void block_ended(Block&) {}
};

class Cluster {
 public:
  static constexpr unsigned kMaxBlocks = 16;

  // The blocks are in the order of their ranks. With a seed, it decides when deferred operations complete.
  void start(std::span<Block* const> blocks, std::optional<uint64_t> seed);
  void end_block(Block& block);
  // For when no warp can run: does what may let one. Returns false if there was nothing to do.
  bool make_progress();

  std::span<Block* const> blocks() const { return blocks_; }
  // These fault if the cluster has no such block.
  Block& block(unsigned rank) const;
  SharedPlace locate(uint32_t cluster_address) const;
  // Where a host address lies, if that is in or near some block's shared memory.
  std::optional<SharedPlace> find(const void* pointer) const;
  bool has_ended(const Block& block) const { return ended_ >> block.rank & 1; }
  bool has_ended() const { return ended_ + 1 == 1U << blocks_.size(); }

  AsyncQueue& async() { return async_; }

  // A block's T, a BlockState, which is made when it is first asked for.
  template <typename T>
  T& state(const Block& block) {
    static constexpr char kKey = 0;
    for (const KeptState& kept : states_) {
      if (kept.key == &kKey && kept.rank == block.rank) return static_cast<T&>(*kept.state);
    }
    states_.push_back({&kKey, block.rank, std::make_unique<T>()});
    return static_cast<T&>(*states_.back().state);
  }

  // barrier.cluster. The second returns those of the lanes whose barrier has opened.
  void arrive(Warp& warp, Mask lanes, bool releases);
  Mask try_wait(Warp& warp, Mask lanes);

  // Notes the mbarrier that a warp's latest test found wanting, or that there is none, for describe_mbarriers.
  void note_awaited(const Warp& warp, std::optional<uint32_t> offset) {
    awaited_[warp.block->rank * kMaxWarps + warp.index] = offset;
    has_awaited_ = true;
  }
  // A line for each that a block's warps wait for.
  std::string describe_mbarriers(const Block& block) const;

  // Takes a cluster that has not started away from the grid, and gives its first block.
  std::function<std::optional<Dim3>()> cancel_another;
  // The block whose instruction a fault would be blamed on.
  Block* running = nullptr;

 private:
  struct KeptState {
    const void* key;
    unsigned rank;
    std::unique_ptr<BlockState> state;
  };
  using WarpMasks = std::array<Mask, kMaxWarps>;

  bool open_barrier();
  bool notice_exits();

  std::span<Block* const> blocks_;
  uint32_t ended_ = 0;  // a bit for each rank
  AsyncQueue async_;
  std::vector<KeptState> states_;
  std::vector<WarpMasks> arrived_;  // for each rank; empty until the first arrival
  bool has_arrivals_ = false;
  std::array<std::optional<uint32_t>, size_t{kMaxBlocks} * kMaxWarps> awaited_;
  bool has_awaited_ = false;
  unsigned exited_warps_ = 0;  // when make_progress last looked
};

}  // namespace softwarp::exec
