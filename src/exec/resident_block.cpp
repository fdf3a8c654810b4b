#include "exec/resident_block.hpp"

#include <sys/mman.h>

#include "exec/observer.hpp"
#include "support/round_up.hpp"

namespace softwarp::exec {

std::byte* map_block_memory(size_t bytes, int protection) {
  void* start = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) fail(Failure::OutOfMemory, "no room for the {} bytes that a block needs", bytes);
  return static_cast<std::byte*>(start);
}

ResidentBlock::~ResidentBlock() {
  if (arena_) munmap(arena_, arena_bytes_);
}

void ResidentBlock::configure(const Block& prototype, const Code& code) {
  block_ = prototype;
  code_ = &code;
  block_.warps = block_.running = warps_;
  block_.warp_count = (block_.launch->block.volume() + kWarpSize - 1) / kWarpSize;
  block_.scheduler = &scheduler_;

  const size_t frame = round_up(code.frame_bytes, 64);
  const size_t each = frame + round_up(block_.local_bytes, 4) * kWarpSize;
  const size_t needed = round_up(block_.warp_count * each + code.scratch_bytes + 1, 1 << 16);
  if (needed > arena_bytes_) {
    std::byte* larger = map_block_memory(needed, PROT_READ | PROT_WRITE);
    if (arena_) munmap(arena_, arena_bytes_);
    arena_ = larger;
    arena_bytes_ = needed;
  }
  for (unsigned w = 0; w < block_.warp_count; ++w) {
    Warp& warp = warps_[w];
    warp.block = &block_;
    warp.index = w;
    warp.frame = arena_ + w * each;
    warp.local = warp.frame + frame;
  }
  block_.scratch = arena_ + block_.warp_count * each;
}

void ResidentBlock::start(const std::optional<uint64_t>& seed) {
  for (unsigned w = 0; w < block_.warp_count; ++w) warps_[w].live = kAllLanes;
  warps_[block_.warp_count - 1].live >>= -block_.launch->block.volume() % kWarpSize;
  scheduler_.start(block_, *code_, seed);
  if (block_.observer) block_.observer->block_started(block_);
}

}  // namespace softwarp::exec
