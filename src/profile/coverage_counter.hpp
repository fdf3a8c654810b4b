#pragma once

#include "exec/observer.hpp"
#include "profile/coverage.hpp"

namespace softwarp::profile {

// Counts one launch's coverage of the user's own files.
class CoverageCounter {
 public:
  explicit CoverageCounter(const ir::Unit& unit) : unit_(unit), sites_(unit.sites.size()) {}

  // For the note that starts an instruction.
  void count(const exec::Step& step);
  Coverage result() const;

 private:
  struct Count {
    uint64_t threads = 0;
    uint64_t guarded = 0;  // those for which the guard held
  };

  const ir::Unit& unit_;
  std::vector<Count> sites_;  // copies count toward their originals
};

}  // namespace softwarp::profile
