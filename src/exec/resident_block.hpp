#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "exec/scheduler.hpp"

namespace softwarp::exec {

// Throws if there is no room.
std::byte* map_block_memory(size_t bytes, int protection);

// The warps, their memory and their scheduler, for one block at a time.
class ResidentBlock {
 public:
  ResidentBlock() = default;
  ~ResidentBlock();
  ResidentBlock(const ResidentBlock&) = delete;
  ResidentBlock& operator=(const ResidentBlock&) = delete;

  // The prototype lacks only what concerns its warps.
  void configure(const Block& prototype, const Code& code);
  // At the index that its block has been given.
  void start(const std::optional<uint64_t>& seed);

  Block& block() { return block_; }
  Scheduler& scheduler() { return scheduler_; }

 private:
  Warp warps_[kMaxWarps];
  Block block_;
  Scheduler scheduler_;
  const Code* code_ = nullptr;
  std::byte* arena_ = nullptr;  // frames, local memory and scratch
  size_t arena_bytes_ = 0;
};

}  // namespace softwarp::exec
