// What kernels did, line by line.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "profile/coverage.hpp"

namespace softwarp::profile {

// The first kKinds count a warp's instructions by their kind.
enum Counter : uint8_t {
  kInteger,
  kFloat,
  kMatrix,
  kConversion,
  kMove,
  kMemory,
  kControl,
  kSync,
  kKinds,
  kActiveLanes = kKinds,
  kBranches,
  kDivergentBranches,
  kGlobalRequests,
  kSectors,
  kNeededSectors,
  kSharedRequests,
  kBankConflicts,
  kFlops,
  kAsyncOperations,
  kAsyncBytes,
  kCounters,
};

constexpr std::string_view kCounterNames[kCounters] = {"integer",
                                                       "float",
                                                       "matrix",
                                                       "conversion",
                                                       "move",
                                                       "memory",
                                                       "control",
                                                       "sync",
                                                       "active_lanes",
                                                       "branches",
                                                       "divergent_branches",
                                                       "global_requests",
                                                       "sectors",
                                                       "needed_sectors",
                                                       "shared_requests",
                                                       "bank_conflicts",
                                                       "flops",
                                                       "async_operations",
                                                       "async_bytes"};

constexpr unsigned kSectorBytes = 32;

struct Counts : std::array<uint64_t, kCounters> {
  Counts() : array{} {}
  Counts& operator+=(const Counts& other);

  uint64_t instructions() const;
  uint64_t wasted_sectors() const { return (*this)[kSectors] - (*this)[kNeededSectors]; }
  double lanes_per_instruction() const;
  double flops_per_byte() const;
};

struct Line {
  std::string file;  // the module, without line information
  uint32_t number = 0;
  std::string instruction;  // only without line information

  auto operator<=>(const Line&) const = default;
};

struct Shape {
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> block;
  uint32_t dynamic_shared_bytes = 0;

  auto operator<=>(const Shape&) const = default;
};

struct KernelProfile {
  uint64_t launches = 0;
  std::map<Shape, uint64_t> shapes;  // how many of them had each
  std::map<Line, Counts> lines;
  std::map<Line, Counts> calls;  // what ran in the functions that each line calls, inlined or not

  Counts total() const;
};

// By the kernels' demangled names.
using Profile = std::map<std::string, KernelProfile>;

struct Recording {
  Profile kernels;
  Coverage coverage;
};

// On one line, unless it is indented.
std::string to_json(const Recording& recording, bool is_indented = false);
// Takes any number of them in a row. Throws InvalidInput.
void add_json(Recording& recording, const std::string& json);

// For a terminal: the busiest kernels, and their worst lines.
std::string summary(const Profile& profile);
// For a terminal: the counts that changed.
std::string comparison(const Profile& before, const Profile& now);
// One page that needs nothing else.
std::string html(const Profile& profile);

}  // namespace softwarp::profile
