#pragma once

#include <map>
#include <tuple>

#include "check/finding.hpp"
#include "check/subject.hpp"
#include "exec/warp.hpp"

namespace softwarp::check {

// A thread of the launch, by its linear indexes.
struct Thread {
  uint64_t block = 0;
  uint32_t index = 0;
};

uint64_t number_of(const exec::Block& block);
inline Thread thread_of(const exec::Warp& warp, unsigned lane) {
  return {number_of(*warp.block), warp.index * exec::kWarpSize + lane};
}

// Gathers one launch's findings.
class Reporter {
 public:
  explicit Reporter(const Subject& subject);

  // Calls `make` for a Finding, unless this kind was found at these sites already.
  template <typename Make>
  void add(Kind kind, uint32_t site, uint32_t other_site, Make make) {
    const auto [entry, is_new] = seen_.try_emplace({kind, site, other_site});
    if (is_new) entry->second = keep(make());
    ++findings_[entry->second].count;
  }
  void publish_all() const;

  Event event(std::string what, Thread thread, uint32_t site) const;
  // The variable or allocation that an address is in, or close to.
  std::optional<Region> nearest(ir::Space space, uint64_t address) const;
  std::string locate(ir::Space space, uint64_t address, uint64_t bytes) const;

 private:
  size_t keep(Finding finding);

  const Subject& subject_;
  std::vector<Region> shared_;
  std::vector<Finding> findings_;
  std::map<std::tuple<Kind, uint32_t, uint32_t>, size_t> seen_;
  std::map<std::string, size_t> by_identity_;
};

// "Read of 4 bytes".
std::string describe_access(ir::Op op, unsigned bytes);
std::string_view name_of(ir::Space space);

}  // namespace softwarp::check
