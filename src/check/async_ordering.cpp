// How cp.async and mbarriers order accesses.
#include <algorithm>

#include "check/races.hpp"
#include "ir/mbarrier.hpp"

namespace softwarp::check {

using exec::LanesOf;
using ir::MbarrierKind;

void Races::BlockState::start(const exec::Block& block) {
  ordering.start(block);
  shared.clear();
  signals.clear();
  mbarriers.clear();
  copies.assign(block.warp_count, {});
}

// A copy counts as its thread's store from the moment that the thread has waited for it.
void Races::BlockState::land_copies(unsigned warp, Mask lanes, int64_t spared_groups) {
  const Stamp now = ordering.stamp(warp, 0, 0);
  std::erase_if(copies[warp].in_flight, [&](const Copy& copy) {
    if (!(lanes >> copy.lane & 1) || copy.group + spared_groups >= copies[warp].committed[copy.lane]) return false;
    ShadowPage& page = shared.page(copy.address);
    for (unsigned offset = 0; offset < copy.bytes; offset += 1U << page.shift()) {
      Stamp& stamp = page.at(kWrite, (copy.address + offset) % ShadowPage::kBytes >> page.shift());
      if (stamp.warp == now.warp && stamp.time == Stamp::kInFlight) stamp.time = now.time;
    }
    return true;
  });
}

void Races::BlockState::track_copies(const exec::Step& step) {
  const Mask lanes = interp::taking_part(step);
  if (step.inst.attribute.as<ir::NoteKind>() == ir::NoteKind::AsyncWait) {
    return land_copies(step.warp.index, lanes, *static_cast<const uint32_t*>(step.args[1]));
  }
  for (const unsigned lane : LanesOf(lanes)) ++copies[step.warp.index].committed[lane];
}

void Races::BlockState::track_mbarrier(const exec::Step& step) {
  const auto use = ir::MbarrierUse::of(step.inst.attribute.as<ir::RoutineUse>().variant);
  const auto* addresses = static_cast<const uint32_t*>(step.args[1]);
  const unsigned warp = step.warp.index;
  Mask left = interp::taking_part(step);
  if (use.kind == MbarrierKind::Test) left &= *static_cast<const Mask*>(step.results[0]);
  if (use.kind == MbarrierKind::ArriveAfterCopies) land_copies(warp, left, -1);
  while (left) {
    const uint32_t address = addresses[std::countr_zero(left)];
    Mask lanes = 0;
    for (const unsigned lane : LanesOf(left)) lanes |= Mask{addresses[lane] == address} << lane;
    left &= ~lanes;

    Mbarrier& barrier = mbarriers[address];
    switch (use.kind) {
      case MbarrierKind::Test:
        (ordering.*(use.relaxed ? &Ordering::acquire_at_next_fence : &Ordering::acquire))(warp, lanes,
                                                                                          barrier.completed);
        continue;
      case MbarrierKind::Init:
      case MbarrierKind::Invalidate: barrier = {}; continue;
      case MbarrierKind::ExpectBytes:
      case MbarrierKind::CompleteBytes: break;
      default: barrier.arrived.join(use.relaxed ? ordering.fenced(warp, lanes).narrow : ordering.snapshot(warp, lanes));
    }
    ir::MbarrierState state;
    std::memcpy(&state, exec::shared_pointer(*step.warp.block, address), sizeof state);
    // Lanes that arrive together may end several phases, and so leave the parity as it was.
    if (barrier.parity != state.parity || state.pending == state.expected) barrier.completed = barrier.arrived;
    barrier.parity = state.parity;
  }
}

}  // namespace softwarp::check
