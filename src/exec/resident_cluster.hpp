#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "exec/cluster.hpp"
#include "exec/resident_block.hpp"

namespace softwarp::exec {

// The memory and the schedulers for one cluster at a time, which is a single block unless the launch says otherwise.
// Making one costs system calls, so they are pooled.
class ResidentCluster {
 public:
  struct Recycle {
    void operator()(ResidentCluster* cluster) const;
  };
  using Handle = std::unique_ptr<ResidentCluster, Recycle>;
  static Handle acquire(unsigned block_count);

  ~ResidentCluster();

  // Lays out memory for blocks like this one, which has its launch, sizes, stop flag and observer filled in.
  void configure(const Block& prototype, const Code& code);
  void start(Dim3 first_block, std::optional<uint64_t> seed);
  // Gives the blocks turns until all have ended, some poll, or none can run.
  Scheduler::Outcome run();
  // As start() and run(), for at least one and at `most` so many blocks after a lone one that has ended. Adds their
  // number to `started`; the outcome is the last one's. Most blocks are run this way.
  Scheduler::Outcome run_following_blocks(uint64_t most, uint64_t& started);

  const Code* code() const { return code_; }
  Cluster& cluster() { return cluster_; }
  const Cluster& cluster() const { return cluster_; }
  const Scheduler& scheduler(const Block& block) const { return residents_[block.rank]->scheduler(); }

 private:
  explicit ResidentCluster(unsigned block_count);

  Scheduler::Outcome run_blocks();
  bool unblock();

  std::vector<std::unique_ptr<ResidentBlock>> residents_;
  std::vector<Block*> blocks_;
  std::vector<uint8_t> order_;                       // in which the ranks take turns
  std::vector<std::optional<uint32_t>> blocked_at_;  // for each rank, Block::phases when it had nothing to run
  Cluster cluster_;
  const Code* code_ = nullptr;
  std::byte* window_ = nullptr;  // all of the shared memories, with guards around each
  std::optional<uint64_t> seed_;
  unsigned polling_rounds_ = 0;
};

}  // namespace softwarp::exec
