#include "check/footprint.hpp"

#include <algorithm>

namespace softwarp::check {
namespace {

bool absorb(Touch& into, const Touch& touch) {
  if (into.site != touch.site || into.use != touch.use || touch.start > into.end || touch.end < into.start)
    return false;
  into.start = std::min(into.start, touch.start);
  into.end = std::max(into.end, touch.end);
  return true;
}

}  // namespace

void Footprint::add(const interp::MemoryAccess& access, const Strips& strips) {
  const bool is_strong = access.mode.order != ir::Order::Weak;
  const bool is_load = access.op() == ir::Op::Load;
  if (is_full_ || (is_strong && is_load)) return;
  const Use use = is_strong ? Use::Atomic : is_load ? Use::Read : Use::Write;
  for (const Strip& strip : strips) {
    const Thread thread = thread_of(access.step.warp, strip.first_lane);
    strip.for_each_range(
        [&](uint64_t start, uint64_t bytes) { add({start, start + bytes, use, access.site(), thread}); });
  }
}

void Footprint::add(const Touch& touch) {
  uint32_t& latest = latest_[touch.site % latest_.size()];
  if (is_full_ || (latest < touches_.size() && absorb(touches_[latest], touch))) return;
  latest = touches_.size();
  touches_.push_back(touch);
  if (touches_.size() < 2 * capacity_) return;
  join();
  is_full_ = touches_.size() > capacity_;
}

void Footprint::add(const Footprint& other) {
  touches_.insert(touches_.end(), other.touches_.begin(), other.touches_.end());
}

void Footprint::join() {
  std::ranges::sort(touches_, {}, [](const Touch& touch) { return std::tuple(touch.site, touch.use, touch.start); });
  size_t kept = 0;
  for (const Touch& touch : touches_) {
    if (!kept || !absorb(touches_[kept - 1], touch)) touches_[kept++] = touch;
  }
  touches_.resize(kept);
}

std::vector<Touch> Footprint::take() {
  join();
  return std::move(touches_);
}

}  // namespace softwarp::check
