#include "exec/mbarrier.hpp"

#include <cstring>

#include "exec/async_observer.hpp"
#include "support/plural.hpp"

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

void check_arrivals(SharedPlace barrier, uint64_t count) {
  const MbarrierState state = read_mbarrier(barrier);
  if (count <= state.pending) return;
  fail(Failure::Trap, "{} too many at the mbarrier at shared address {:#x}, which {}",
       count_of(count - state.pending, "arrival"), barrier.offset, describe_needs(state));
}

std::string describe_needs(MbarrierState state) {
  if (state.expected == 0) return "is not initialized";
  if (state.pending != 0) {
    return fmt::format("waits for {} of {} in a phase of parity {}", unsigned(state.pending),
                       count_of(state.expected, "arrival"), unsigned(state.parity));
  }
  if (state.signed_bytes() > 0)
    return fmt::format("has all of its arrivals, and waits for {} more bytes", state.signed_bytes());
  return fmt::format("has all of its arrivals, but {} more bytes than it expects", -state.signed_bytes());
}

MbarrierState update_mbarrier(SharedPlace barrier, MbarrierKind kind, uint32_t count) {
  const MbarrierState before = read_mbarrier(barrier);
  MbarrierState state = before;
  switch (kind) {
    case MbarrierKind::Init: state = {.pending = count, .expected = count}; break;
    case MbarrierKind::Invalidate: state = {}; break;
    case MbarrierKind::ExpectBytes: state.bytes += count; break;
    case MbarrierKind::CompleteBytes: state.bytes -= count; break;
    case MbarrierKind::AwaitCopies: state.pending += count; break;
    case MbarrierKind::ArriveDrop: state.expected -= count; [[fallthrough]];
    default: state.pending -= count;
  }
  if (count != 0 && state.pending == 0 && state.bytes == 0) {
    state.parity ^= 1;
    state.pending = state.expected;
    ++barrier.block->phases;
  }
  std::memcpy(barrier.pointer(), &state, sizeof state);
  if (AsyncObserver* observer = async_observer(*barrier.block)) observer->mbarrier_changed(barrier, before, state);
  return before;
}

}  // namespace softwarp::exec
