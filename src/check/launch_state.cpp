#include "check/launch_state.hpp"

#include <algorithm>

namespace softwarp::check {

LaunchState::LaunchState(const Subject& subject, const Survey& survey, unsigned workers)
    : subject(subject), survey(survey), workers(workers), footprint_capacity(has_streams() ? 1 << 14 : 1 << 8) {
  const auto gather = [&](const std::set<Roots::Set>& accesses, Reach& reach) {
    Roots::Set all = 0;
    for (const Roots::Set roots : accesses) {
      reach.is_unknown |= !allocation_of(roots);
      all |= roots;
    }
    reach.pointers = survey.roots.values(all, subject.launch);
  };
  gather(survey.loads, reads);
  gather(survey.stores, writes);
  races.has_observers = survey.has_global_observers;
  races.has_workers = workers > 1;
}

std::optional<Region> LaunchState::allocation_of(Roots::Set roots) const {
  for (const uint64_t pointer : survey.roots.values(roots, subject.launch)) {
    std::optional<Region> region = reporter.nearest(ir::Space::Global, pointer);
    if (region && !region->is_freed && region->holds(pointer, 1)) return region;
  }
  return std::nullopt;
}

bool LaunchState::Reach::may_reach(const Region& allocation) const {
  return is_unknown || std::ranges::any_of(pointers, [&](uint64_t pointer) { return allocation.holds(pointer, 1); });
}

}  // namespace softwarp::check
