#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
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

inline uint64_t number_of(exec::Dim3 grid, exec::Dim3 index) {
  return (uint64_t{index.z} * grid.y + index.y) * grid.x + index.x;
}
inline uint64_t number_of(const exec::Block& block) { return number_of(block.launch->grid, block.index); }
inline Thread thread_of(const exec::Warp& warp, unsigned lane) {
  return {number_of(*warp.block), warp.index * exec::kWarpSize + lane};
}

// An instruction's place, as a thread of a launch with these sizes ran it.
Event event_at(const ir::Unit& unit, exec::Dim3 grid, exec::Dim3 block, Thread thread, uint32_t site);

// Hears of each new finding that is not suppressed, while its thread still stands there.
using Listener = std::function<void(const Finding&)>;

// Gathers one launch's findings, from all of its workers.
class Reporter {
 public:
  explicit Reporter(const Subject& subject);
  void tell(Listener listener) { listener_ = std::move(listener); }

  // Calls `make` for a Finding, unless this worker has found this kind at these sites already.
  template <typename Make>
  void add(Kind kind, uint32_t site, uint32_t other_site, Make make) {
    const std::lock_guard lock(mutex_);
    ++total_;
    const auto [entry, is_new] = seen_.try_emplace({kind, site, other_site, std::this_thread::get_id()});
    if (is_new) entry->second = keep(make());
    ++findings_[entry->second].count;
  }
  bool has_found(Kind kind, uint32_t site) {
    const std::lock_guard lock(mutex_);
    return seen_.contains({kind, site, 0, std::this_thread::get_id()});
  }
  uint64_t total() const { return total_; }
  // Returns whether any was not suppressed.
  bool publish_all() const;

  Event event(std::string what, Thread thread, uint32_t site) const;
  // The variable or allocation that an address is in, or close to.
  std::optional<Region> nearest(ir::Space space, uint64_t address) const;
  std::string locate(ir::Space space, uint64_t address, uint64_t bytes) const;
  // Puts that sentence before a finding's note, and adds where the memory was allocated and freed.
  Finding about(ir::Space space, uint64_t address, uint64_t bytes, Finding finding) const;

 private:
  size_t keep(Finding finding);

  const Subject& subject_;
  std::vector<Region> shared_;
  Listener listener_;
  std::mutex mutex_;
  std::atomic<uint64_t> total_ = 0;
  std::vector<Finding> findings_;
  std::map<std::tuple<Kind, uint32_t, uint32_t, std::thread::id>, size_t> seen_;
  std::map<std::string, size_t> by_identity_;
};

// "Read of 4 bytes".
std::string describe_access(ir::Op op, unsigned bytes);
std::string_view name_of(ir::Space space);

}  // namespace softwarp::check
