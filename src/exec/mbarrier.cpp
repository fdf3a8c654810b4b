#include "exec/mbarrier.hpp"

#include <cstring>

namespace softwarp::exec {

using ir::MbarrierKind;
using ir::MbarrierState;

MbarrierState read_mbarrier(SharedPlace barrier) {
  if (barrier.offset % sizeof(MbarrierState) != 0) {
    fail(Failure::MisalignedAddress, "the mbarrier at shared address {:#x} is not aligned to 8 bytes", barrier.offset);
  }
  if (barrier.offset >= barrier.block->shared_bytes) {
    fail(Failure::IllegalAddress, "the mbarrier at {:#x} is outside the block's shared memory", barrier.offset);
  }
  MbarrierState state;
  std::memcpy(&state, barrier.pointer(), sizeof state);
  return state;
}

MbarrierState update_mbarrier(SharedPlace barrier, MbarrierKind kind, uint32_t count) {
  const MbarrierState before = read_mbarrier(barrier);
  MbarrierState state = before;
  switch (kind) {
    case MbarrierKind::Init: state = {.pending = count, .expected = count}; break;
    case MbarrierKind::Invalidate: state = {}; break;
    case MbarrierKind::ExpectBytes: state.bytes += count; break;
    case MbarrierKind::CompleteBytes: state.bytes -= count; break;
    case MbarrierKind::ArriveDrop: state.expected -= count; [[fallthrough]];
    default: state.pending -= count;
  }
  if (count != 0 && state.pending == 0 && state.bytes == 0) {
    state.parity ^= 1;
    state.pending = state.expected;
    ++barrier.block->phases;
  }
  std::memcpy(barrier.pointer(), &state, sizeof state);
  return before;
}

}  // namespace softwarp::exec
