// Finds the code in which lanes part only at the edge of the data: at tests of an index against a bound, and in loops
// whose rounds an index counts.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "jit/passes/analysis.hpp"

namespace softwarp::jit {

struct Guess {
  ir::Value predicate;
  bool outcome;
};

// From an instruction that the lanes reach together, to where they have all met again.
struct BoundedRegion {
  ir::BlockId first;
  size_t start;     // the instruction, in that block
  ir::BlockId end;  // the first block after it
  // Of predicates that can be computed at the start.
  std::vector<Guess> guesses;
  // Blocks that the lanes end together if they have agreed so far, and at whose end they will mostly agree again.
  std::set<ir::BlockId> forks;
  // 32-bit indexes that can be computed at the start too. Pointers from two copies of one would lose their shape where
  // they meet.
  std::vector<ir::Value> shared_indexes;
};

// The first that does not start at one of the sites. It adds those of its guesses and forks to them.
std::optional<BoundedRegion> find_bounded_region(const ir::Function& function, const Analysis& analysis,
                                                 std::set<uint32_t>& tried_sites);

}  // namespace softwarp::jit
