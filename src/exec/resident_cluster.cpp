#include "exec/resident_cluster.hpp"

#include <sys/mman.h>

#include <mutex>
#include <numeric>
#include <utility>

#include "exec/async_observer.hpp"
#include "ir/cluster.hpp"
#include "support/shuffle.hpp"

namespace softwarp::exec {
namespace {

using Outcome = Scheduler::Outcome;

constexpr size_t kMaxSharedBytes = size_t{1} << 20;
// Covers 24-bit addresses with any displacement that the JIT folds into an access.
constexpr size_t kGuardBytes = ir::kWindowBytes;
constexpr size_t kMaxPooledBlocks = 256;
// Lanes that poll may be waiting for deferred work, which completes after this many of their rounds.
constexpr unsigned kPatience = 256;

// From the window's start.
constexpr size_t end_of_shared(size_t rank) { return kGuardBytes + (rank << ir::kRankShift) + kMaxSharedBytes; }
constexpr size_t window_bytes(size_t block_count) { return end_of_shared(block_count - 1) + kGuardBytes; }

struct Pool {
  std::mutex mutex;
  std::array<std::vector<ResidentCluster*>, Cluster::kMaxBlocks + 1> free;  // by their count of blocks
  size_t blocks = 0;
};

Pool& pool() {
  static Pool& all = *new Pool;
  return all;
}

// Each thread keeps one lone block, so that most launches need no lock for theirs.
struct Kept {
  ResidentCluster* cluster = nullptr;
  bool has_room = true;

  ~Kept() {
    has_room = false;
    if (cluster) ResidentCluster::Recycle()(std::exchange(cluster, nullptr));
  }
};
thread_local Kept kept;

}  // namespace

ResidentCluster::Handle ResidentCluster::acquire(unsigned block_count) {
  if (block_count == 1 && kept.cluster) return Handle(std::exchange(kept.cluster, nullptr));
  const std::lock_guard lock(pool().mutex);
  std::vector<ResidentCluster*>& free = pool().free.at(block_count);
  if (free.empty()) return Handle(new ResidentCluster(block_count));
  Handle cluster(free.back());
  free.pop_back();
  pool().blocks -= block_count;
  return cluster;
}

void ResidentCluster::Recycle::operator()(ResidentCluster* cluster) const {
  const size_t count = cluster->blocks_.size();
  cluster->code_ = nullptr;
  if (count == 1 && kept.has_room && !kept.cluster) {
    kept.cluster = cluster;
    return;
  }
  const std::lock_guard lock(pool().mutex);
  if (pool().blocks + count > kMaxPooledBlocks) {
    delete cluster;
    return;
  }
  pool().free[count].push_back(cluster);
  pool().blocks += count;
}

ResidentCluster::ResidentCluster(unsigned block_count) : order_(block_count), blocked_at_(block_count) {
  for (unsigned rank = 0; rank < block_count; ++rank)
    blocks_.push_back(&residents_.emplace_back(std::make_unique<ResidentBlock>())->block());
  window_ = map_block_memory(window_bytes(block_count), PROT_NONE);
  for (unsigned rank = 0; rank < block_count; ++rank) {
    if (mprotect(window_ + end_of_shared(rank) - kMaxSharedBytes, kMaxSharedBytes, PROT_READ | PROT_WRITE) == 0)
      continue;
    munmap(window_, window_bytes(block_count));
    fail(Failure::OutOfMemory, "no room for a block's shared memory");
  }
}

ResidentCluster::~ResidentCluster() { munmap(window_, window_bytes(blocks_.size())); }

void ResidentCluster::configure(const Block& prototype, const Code& code) {
  constexpr size_t kSharedAlignment = 1024;
  if (prototype.shared_bytes > kMaxSharedBytes)
    fail(Failure::Limit, "more than {} bytes of shared memory", kMaxSharedBytes);
  code_ = &code;
  std::iota(order_.begin(), order_.end(), 0);
  Block block = prototype;
  block.cluster = &cluster_;
  for (block.rank = 0; block.rank < residents_.size(); ++block.rank) {
    // It ends at the guard, so that an overrun faults as it does on a GPU.
    block.shared = window_ + ((end_of_shared(block.rank) - block.shared_bytes) & -kSharedAlignment);
    block.processor = (prototype.processor * residents_.size() + block.rank) % block.launch->processor_count;
    residents_[block.rank]->configure(block, code);
  }
}

void ResidentCluster::start(Dim3 first_block, std::optional<uint64_t> seed) {
  seed_ = seed;
  polling_rounds_ = 0;
  cluster_.start(blocks_, seed);
  const Dim3 size = blocks_[0]->launch->cluster;
  unsigned rank = 0;
  for (uint32_t z = 0; z < size.z; ++z) {
    for (uint32_t y = 0; y < size.y; ++y) {
      for (uint32_t x = 0; x < size.x; ++x, ++rank) {
        blocked_at_[rank].reset();
        blocks_[rank]->index = {first_block.x + x, first_block.y + y, first_block.z + z};
        residents_[rank]->start(seed ? std::optional(*seed + rank) : std::nullopt);
      }
    }
  }
}

Outcome ResidentCluster::run() {
  Outcome outcome = run_blocks();
  while (outcome == Outcome::Blocked && unblock()) outcome = run_blocks();
  AsyncObserver* observer = async_observer(*blocks_[0]);
  if (observer && outcome == Outcome::Blocked) observer->deadlocked(cluster_);
  const bool polls = outcome == Outcome::Polling || outcome == Outcome::Busy;
  if (polls && ++polling_rounds_ % kPatience == 0) cluster_.make_progress();
  return outcome;
}

Outcome ResidentCluster::run_following_blocks(uint64_t most, uint64_t& started) {
  // So that what one row of a tile's threads has read is still in the cache for the next.
  constexpr uint32_t kMaxRowThreads = 4096;
  Block& block = *blocks_[0];
  const Dim3& grid = block.launch->grid;
  if (++block.index.x == grid.x) {
    block.index.x = 0;
    if (++block.index.y == grid.y) {
      block.index.y = 0;
      ++block.index.z;
    }
  }
  polling_rounds_ = 0;
  cluster_.start(blocks_, std::nullopt);
  residents_[0]->start(std::nullopt);
  const Dim3 size = block.launch->block;
  if (size.volume() > size.x) most = std::min<uint64_t>(most, kMaxRowThreads / size.x);
  const uint32_t first = block.index.x;
  if (code_->has_rows) block.following = uint32_t(std::min<uint64_t>(most, grid.x - first)) - 1;
  const Outcome outcome = residents_[0]->scheduler().run();
  started += block.index.x - first + 1;
  if (outcome != Outcome::Finished) return run();
  cluster_.end_block(block);
  if (block.observer) block.observer->block_ended(block);
  return Outcome::Finished;
}

Outcome ResidentCluster::run_blocks() {
  std::optional<Outcome> polling;
  for (bool any_ran = true; any_ran && !polling;) {
    any_ran = false;
    if (seed_) shuffle(std::span(order_), *seed_);
    for (const unsigned rank : order_) {
      Block& block = *blocks_[rank];
      if (cluster_.has_ended(block) || blocked_at_[rank] == block.phases) continue;
      any_ran = true;
      blocked_at_[rank].reset();
      cluster_.running = &block;
      const Outcome outcome = residents_[rank]->scheduler().run();
      if (outcome == Outcome::Blocked) {
        blocked_at_[rank] = block.phases;
      } else if (outcome != Outcome::Finished) {
        if (polling != Outcome::Polling) polling = outcome;
      } else {
        cluster_.end_block(block);
        if (block.observer) block.observer->block_ended(block);
        if (cluster_.has_ended()) return Outcome::Finished;
      }
    }
  }
  return polling.value_or(Outcome::Blocked);
}

// The gentlest remedy first.
bool ResidentCluster::unblock() {
  bool has_changed = cluster_.make_progress();
  for (unsigned rank = 0; rank < blocks_.size() && !has_changed; ++rank)
    has_changed = !cluster_.has_ended(*blocks_[rank]) && residents_[rank]->scheduler().force_meetings();
  if (has_changed) std::ranges::fill(blocked_at_, std::nullopt);
  return has_changed;
}

}  // namespace softwarp::exec
