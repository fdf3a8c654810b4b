#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "exec/scheduler.hpp"

namespace softwarp::exec {

// The memory and the scheduler for one block at a time. Making one costs system calls, so they are pooled.
class ResidentBlock {
 public:
  struct Recycle {
    void operator()(ResidentBlock* block) const;
  };
  using Handle = std::unique_ptr<ResidentBlock, Recycle>;
  static Handle acquire();

  ~ResidentBlock();

  // Lays out memory for blocks like this one, which has its launch, sizes, stop flag and observer filled in.
  void configure(const Block& prototype, const Code& code);
  void start(Dim3 index, std::optional<uint64_t> seed);
  Scheduler::Outcome run();

  const Code* code() const { return code_; }
  const Block& block() const { return block_; }
  const Scheduler& scheduler() const { return scheduler_; }

 private:
  ResidentBlock();

  Warp warps_[kMaxWarps];
  Block block_;
  Scheduler scheduler_;
  const Code* code_ = nullptr;
  std::byte* window_ = nullptr;  // shared memory, with its guards
  std::byte* arena_ = nullptr;   // frames, local memory and scratch
  size_t arena_bytes_ = 0;
};

}  // namespace softwarp::exec
