#include "exec/resident_block.hpp"

#include <sys/mman.h>

#include <mutex>

#include "exec/observer.hpp"

namespace softwarp::exec {
namespace {

constexpr size_t kMaxSharedBytes = size_t{1} << 20;
// Covers 24-bit addresses with any displacement that the JIT folds into an access.
constexpr size_t kGuardBytes = ir::kWindowBytes;
constexpr size_t kWindowSpan = 2 * kGuardBytes + kMaxSharedBytes;
constexpr size_t kMaxPooled = 256;

constexpr size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

std::byte* map(size_t bytes, int protection) {
  void* start = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) fail(Failure::OutOfMemory, "no room for the {} bytes that a block needs", bytes);
  return static_cast<std::byte*>(start);
}

struct Pool {
  std::mutex mutex;
  std::vector<ResidentBlock*> free;
};

Pool& pool() {
  static Pool& all = *new Pool;
  return all;
}

}  // namespace

ResidentBlock::Handle ResidentBlock::acquire() {
  const std::lock_guard lock(pool().mutex);
  if (pool().free.empty()) return Handle(new ResidentBlock);
  Handle block(pool().free.back());
  pool().free.pop_back();
  block->code_ = nullptr;
  return block;
}

void ResidentBlock::Recycle::operator()(ResidentBlock* block) const {
  const std::lock_guard lock(pool().mutex);
  if (pool().free.size() < kMaxPooled) return pool().free.push_back(block);
  delete block;
}

ResidentBlock::ResidentBlock() : window_(map(kWindowSpan, PROT_NONE)) {
  if (mprotect(window_ + kGuardBytes, kMaxSharedBytes, PROT_READ | PROT_WRITE) == 0) return;
  munmap(window_, kWindowSpan);
  fail(Failure::OutOfMemory, "no room for a block's shared memory");
}

ResidentBlock::~ResidentBlock() {
  munmap(window_, kWindowSpan);
  if (arena_) munmap(arena_, arena_bytes_);
}

void ResidentBlock::configure(const Block& prototype, const Code& code) {
  if (prototype.shared_bytes > kMaxSharedBytes)
    fail(Failure::Limit, "more than {} bytes of shared memory", kMaxSharedBytes);
  block_ = prototype;
  code_ = &code;
  block_.warps = block_.running = warps_;
  block_.warp_count = (block_.launch->block.volume() + kWarpSize - 1) / kWarpSize;
  block_.scheduler = &scheduler_;
  // It ends at the guard, so that an overrun faults as it does on a GPU.
  block_.shared = window_ + kGuardBytes + kMaxSharedBytes - round_up(block_.shared_bytes, 1024);

  const size_t frame = round_up(code.frame_bytes, 64);
  const size_t each = frame + round_up(block_.local_bytes, 4) * kWarpSize;
  const size_t needed = round_up(block_.warp_count * each + code.scratch_bytes + 1, 1 << 16);
  if (needed > arena_bytes_) {
    std::byte* larger = map(needed, PROT_READ | PROT_WRITE);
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

void ResidentBlock::start(Dim3 index, std::optional<uint64_t> seed) {
  block_.index = index;
  for (unsigned w = 0; w < block_.warp_count; ++w) warps_[w].live = kAllLanes;
  warps_[block_.warp_count - 1].live >>= -block_.launch->block.volume() % kWarpSize;
  scheduler_.start(block_, *code_, seed);
  if (block_.observer) block_.observer->block_started(block_);
}

Scheduler::Outcome ResidentBlock::run() {
  Scheduler::Outcome outcome = scheduler_.run();
  while (outcome == Scheduler::Outcome::Blocked && scheduler_.force_meetings()) outcome = scheduler_.run();
  if (block_.observer && outcome == Scheduler::Outcome::Finished) block_.observer->block_ended(block_);
  return outcome;
}

}  // namespace softwarp::exec
