#include "ir/mbarrier.hpp"

#include <cstring>

#include "exec/routine.hpp"
#include "exec/warp.hpp"

namespace softwarp::exec {
namespace {

using ir::MbarrierKind;
using ir::MbarrierState;

std::byte* locate(const RoutineCall& call, unsigned lane) {
  const uint32_t address = call.args[0].b32[lane];
  if (address % sizeof(MbarrierState) != 0) {
    fail(Failure::MisalignedAddress, "the mbarrier at shared address {:#x} is not aligned to 8 bytes", address);
  }
  return call.shared(address);
}

MbarrierState state_at(const std::byte* place) {
  MbarrierState state;
  std::memcpy(&state, place, sizeof state);
  return state;
}

MbarrierState advance(MbarrierState state, MbarrierKind kind, uint32_t count) {
  switch (kind) {
    case MbarrierKind::Init: return {.pending = count, .expected = count};
    case MbarrierKind::Invalidate: return {};
    case MbarrierKind::ExpectBytes: state.bytes += count; break;
    case MbarrierKind::CompleteBytes: state.bytes -= count; break;
    case MbarrierKind::ArriveDrop: state.expected -= count; [[fallthrough]];
    default: state.pending -= count;
  }
  if (count != 0 && state.pending == 0 && state.bytes == 0) {
    state.parity ^= 1;
    state.pending = state.expected;
  }
  return state;
}

}  // namespace

// A block's warps take turns on one thread, so nothing here needs to be atomic.
void mbarrier(const RoutineCall& call) {
  const MbarrierKind kind = ir::MbarrierUse::of(call.variant).kind;
  for (const unsigned lane : LanesOf(call.mask)) {
    std::byte* place = locate(call, lane);
    const MbarrierState before = state_at(place);
    const MbarrierState after = advance(before, kind, call.args[1].b32[lane]);
    std::memcpy(place, &after, sizeof after);
    call.warp.block->phases += after.parity != before.parity;
    call.results[0].b64[lane] = std::bit_cast<uint64_t>(before);
  }
}

void mbarrier_test(const RoutineCall& call) {
  for (const unsigned lane : LanesOf(call.mask)) {
    const bool is_over = state_at(locate(call, lane)).parity != (call.args[1].b32[lane] & 1);
    call.results[0].b1 |= Mask{is_over} << lane;
  }
}

}  // namespace softwarp::exec
