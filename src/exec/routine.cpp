#include "exec/routine.hpp"

#include "exec/warp.hpp"
#include "support/host/processor.hpp"

namespace softwarp::exec {

const Launch& RoutineCall::launch() const { return *warp.block->launch; }

Dim3 RoutineCall::block_index() const { return warp.block->index; }

Dim3 RoutineCall::thread_index(unsigned lane) const {
  return exec::thread_index(launch().block, warp.index * kWarpSize + lane);
}

std::byte* RoutineCall::shared(uint32_t address) const { return shared_pointer(*warp.block, address); }

void RoutineCall::read(unsigned lane, uint64_t address, void* to, size_t bytes) const {
  const uint64_t local = address - ir::kLocalWindow;
  if (local >= ir::kWindowBytes) {
    std::memcpy(to, reinterpret_cast<const void*>(address), bytes);
    return;
  }
  if (local + bytes > warp.block->local_bytes) fail(Failure::IllegalAddress, "illegal local address {:#x}", local);
  for (size_t i = 0; i < bytes; ++i) static_cast<std::byte*>(to)[i] = *local_pointer(warp, lane, local + i);
}

void call_routine(ir::RoutineUse use, Warp& warp, Mask lanes, const Lanes* args, Lanes* results,
                  unsigned result_count) {
  static constexpr void (*kRoutines[])(const RoutineCall&) = {
#define ROUTINE(name, function, effect) function,
#include "ir/routines.def"
#undef ROUTINE
  };
  std::memset(results, 0, result_count * sizeof(Lanes));
  if (!lanes) return;
  const host::FloatEnvironment exact;
  kRoutines[static_cast<size_t>(use.id)]({warp, lanes, use.variant, args, results});
}

}  // namespace softwarp::exec
