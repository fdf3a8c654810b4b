#include "check/async/proxy_fences.hpp"

namespace softwarp::check {

void ProxyFences::fence(const exec::Warp& warp, Mask lanes) {
  constexpr size_t kRemembered = 32;
  const Stamp now = view_.stamp(warp, lanes);
  History& history = warps_[now.warp];
  history.latest.push_front({now, view_.ordering(warp).snapshot(warp.index, lanes)});
  if (history.latest.size() <= kRemembered) return;
  history.forgotten.join(history.latest.back().covered);
  history.latest.pop_back();
}

Clock ProxyFences::visible_to(const exec::Warp& warp, Mask lanes) const {
  const Ordering& ordering = view_.ordering(warp);
  const uint32_t own = view_.stamp(warp, lanes).warp;
  Clock visible;
  for (const auto& [number, history] : warps_) {
    visible.join(history.forgotten);
    Mask seen = 0;  // a lane's fence covers all that its earlier ones did
    for (const Fence& fence : history.latest) {
      if (!(fence.stamp.lanes & ~seen)) continue;
      const bool is_issuers = number == own && fence.stamp.lanes & lanes;
      if (!is_issuers && ordering.unordered(fence.stamp, warp.index, std::countr_zero(lanes)) == fence.stamp.lanes)
        continue;
      visible.join(fence.covered);
      seen |= fence.stamp.lanes;
    }
  }
  return visible;
}

}  // namespace softwarp::check
