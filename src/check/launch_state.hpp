#pragma once

#include "check/races.hpp"
#include "check/survey.hpp"
#include "check/timeline.hpp"

namespace softwarp::check {

// What the workers that check one launch share.
struct LaunchState {
  LaunchState(const Subject& subject, const Survey& survey, unsigned workers);

  // As far as the roots of the kernel's addresses tell.
  bool may_read(const Region& allocation) const { return reads.may_reach(allocation); }
  bool may_write(const Region& allocation) const { return writes.may_reach(allocation); }
  // The live allocation that one of these roots points into.
  std::optional<Region> allocation_of(Roots::Set roots) const;

  struct Reach {
    bool is_unknown = false;
    std::vector<uint64_t> pointers;

    bool may_reach(const Region& allocation) const;
  };

  const Subject& subject;
  const Survey& survey;
  unsigned workers;
  Reporter reporter{subject};
  Races::Shared races;
  Activity* activity = Activity::current();
  size_t footprint_capacity;
  Reach reads;
  Reach writes;
};

}  // namespace softwarp::check
