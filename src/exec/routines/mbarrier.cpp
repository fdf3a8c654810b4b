#include "exec/mbarrier.hpp"

#include "exec/async_observer.hpp"
#include "exec/cluster.hpp"
#include "exec/routine.hpp"

namespace softwarp::exec {
namespace {

using ir::MbarrierKind;

// Completes pending work only if nothing else keeps the phase from ending, and only as much as that takes.
bool is_over(AsyncQueue& queue, SharedPlace barrier, unsigned parity) {
  for (;;) {
    const ir::MbarrierState state = read_mbarrier(barrier);
    if (state.parity != parity) return true;
    if (state.pending > queue.pending_arrivals(barrier) || !queue.signal(barrier)) return false;
  }
}

// What a GPU would have completed by now, though nobody has waited for it.
void catch_up(AsyncQueue& queue, SharedPlace barrier, MbarrierKind kind, uint64_t arrivals) {
  if (kind == MbarrierKind::CompleteBytes) return;
  const bool ends_barrier = kind == MbarrierKind::Init || kind == MbarrierKind::Invalidate;
  while (ends_barrier || read_mbarrier(barrier).pending < std::max<uint64_t>(arrivals, 1)) {
    if (!queue.signal(barrier)) return;
  }
}

// The lanes that have the first one's operands.
Mask alike(const RoutineCall& call, Mask lanes) {
  const unsigned first = std::countr_zero(lanes);
  const uint32_t* addresses = call.args[0].b32;
  const uint32_t* values = call.args[1].b32;
  uint32_t differences = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    differences |= (addresses[lane] ^ addresses[first]) | (values[lane] ^ values[first]);
  if (differences == 0) return lanes;
  Mask same = 0;
  for (const unsigned lane : LanesOf(lanes))
    same |= Mask{addresses[lane] == addresses[first] && values[lane] == values[first]} << lane;
  return same;
}

}  // namespace

// A cluster's warps take turns on one thread, so nothing here needs to be atomic.
void mbarrier(const RoutineCall& call) {
  const auto use = ir::MbarrierUse::of(call.variant);
  Cluster& cluster = *call.warp.block->cluster;
  AsyncQueue& queue = cluster.async();
  AsyncObserver* observer = async_observer(*call.warp.block);
  for (Mask left = call.mask; left;) {
    const Mask lanes = alike(call, left);
    left &= ~lanes;
    const SharedPlace barrier = cluster.locate(call.args[0].b32[std::countr_zero(lanes)]);
    const uint32_t count = call.args[1].b32[std::countr_zero(lanes)];
    const uint64_t arrivals = ir::arrives(use.kind) ? uint64_t{count} * std::popcount(lanes) : 0;
    catch_up(queue, barrier, use.kind, arrivals);
    if (observer) observer->mbarrier_used(call.warp, lanes, barrier, use);
    check_arrivals(barrier, arrivals);
    for (const unsigned lane : LanesOf(lanes))
      call.results[0].b64[lane] = std::bit_cast<uint64_t>(update_mbarrier(barrier, use.kind, count));
    if (use.kind == MbarrierKind::AwaitCopies) queue.arrive_after(call.warp, lanes, AsyncKind::Copy, barrier);
    // Lanes that are blocked on the barrier may now be waiting only for pending work, which their test completes.
    if (queue.will_signal(barrier)) ++barrier.block->phases;
  }
}

void mbarrier_test(const RoutineCall& call) {
  Cluster& cluster = *call.warp.block->cluster;
  AsyncObserver* observer = async_observer(*call.warp.block);
  for (Mask left = call.mask; left;) {
    const Mask lanes = alike(call, left);
    left &= ~lanes;
    const SharedPlace barrier = cluster.locate(call.args[0].b32[std::countr_zero(lanes)]);
    const unsigned parity = call.args[1].b32[std::countr_zero(lanes)] & 1;
    const bool passes = is_over(cluster.async(), barrier, parity);
    if (passes) call.results[0].b1 |= lanes;
    cluster.note_awaited(call.warp, passes ? std::nullopt : std::optional(barrier.offset));
    if (observer) observer->mbarrier_tested(call.warp, lanes, barrier, ir::MbarrierUse::of(call.variant), passes);
  }
}

}  // namespace softwarp::exec
