// How cp.async orders accesses.
#include <algorithm>

#include "check/races.hpp"

namespace softwarp::check {

using exec::LanesOf;

void Races::BlockState::start(const exec::Block& block) {
  ordering.start(block);
  shared.clear();
  signals.clear();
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

}  // namespace softwarp::check
