#pragma once

#include "check/convergence.hpp"
#include "check/races.hpp"
#include "ir/cfg.hpp"

namespace softwarp::check {

// Finds threads that leave a loop of barriers while the others still need the tiles that they help to load. Those then
// read what an earlier round loaded.
class StaleTiles {
 public:
  StaleTiles(const Subject& subject, Reporter& reporter) : subject_(subject), reporter_(reporter) {}

  // For a load from shared memory, before the shadow has seen it.
  void check(const Convergence::BlockState& convergence, Races::BlockState& races, const interp::MemoryAccess& access);

 private:
  // Of the innermost loop around a barrier.
  struct Loop {
    std::vector<uint32_t> tile_stores;  // sites that copy from a new place in global memory in each round
    std::vector<uint32_t> loads;
  };

  const Loop& loop_of(const ir::Inst* barrier);

  const Subject& subject_;
  Reporter& reporter_;
  std::map<const ir::Inst*, Loop> loops_;
};

}  // namespace softwarp::check
