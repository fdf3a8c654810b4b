// Checks blocks in compiled code, with the interpreter as the judge of whatever is in doubt.
//
// Global accesses are checked as they come. All the rest is summed up in a hash, the block's pattern, and the blocks of
// a launch mostly share a few. A block whose pattern is new, or that reads memory which nothing wrote, runs a second
// time in the interpreter, on an overlay so that it changes nothing. If that finds no fault, the pattern is known to be
// good.
#pragma once

#include <functional>
#include <shared_mutex>
#include <unordered_set>

#include "check/checker.hpp"
#include "check/probes.hpp"
#include "exec/audience.hpp"
#include "exec/resident_cluster.hpp"

namespace softwarp::check {

// The patterns of one kernel in which nothing was found.
class Patterns {
 public:
  bool contains(uint64_t pattern) const;
  void add(uint64_t pattern);

 private:
  mutable std::shared_mutex mutex_;
  std::unordered_set<uint64_t> good_;
};

class Screen final : public exec::Probes {
 public:
  struct Kernel {
    const Probed& probed;
    Patterns& patterns;
    const exec::Code& interpreted;
    std::function<const exec::Code*()> compiled;  // null until it is
  };

  Screen(LaunchState& launch, GlobalAccesses& globals, const Kernel& kernel, const exec::Block& prototype);

  bool run_instead(exec::Dim3 index) override;
  void probe(const exec::RoutineCall& call) override;
  // What watched the second runs, if there were any.
  const Checker* judge() const { return judge_.get(); }

 private:
  bool run_compiled(exec::Dim3 index);
  bool replay(exec::Dim3 index);
  bool is_known(uint64_t pattern);
  void mix(uint64_t word, uint32_t thread);
  void pass_barriers(const exec::RoutineCall& call);
  exec::Mask check_global(interp::MemoryAccess& access);
  void follow_written(const interp::MemoryAccess& access, const Strips& strips, const Bounds::Valid& region);

  LaunchState& launch_;
  GlobalAccesses& globals_;
  const Kernel& kernel_;
  exec::Block prototype_;
  exec::ResidentCluster::Handle compiled_;
  exec::ResidentCluster::Handle replayed_;
  std::unique_ptr<Checker> judge_;
  Overlay overlay_;
  WrittenCache written_;
  std::array<uint64_t, 8> recent_patterns_{};
  int credit_ = 0;  // falls with each second run, and blocks are left to the interpreter while it is below 0

  // Of the block that is running.
  Races::BlockState races_;
  UndoLog undo_;
  uint64_t pattern_ = 0;
  uint32_t barriers_ = 0;
  bool has_read_unwritten_ = false;
};

}  // namespace softwarp::check
