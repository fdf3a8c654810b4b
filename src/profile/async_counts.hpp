#pragma once

#include <vector>

#include "exec/async_observer.hpp"
#include "profile/profile.hpp"

namespace softwarp::profile {

// Counts asynchronous operations at the sites that issue them.
class AsyncCounts final : public exec::AsyncObserver {
 public:
  explicit AsyncCounts(std::vector<Counts>& sites) : sites_(sites) {}

  bool issued(const exec::AsyncOperation& operation, const exec::Completion* completion) override;

 private:
  std::vector<Counts>& sites_;
  std::vector<exec::ByteRange> ranges_;
};

}  // namespace softwarp::profile
