// Which source lines ran, and which ways their branches went.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace softwarp::profile {

// All counts are of threads.
struct LineCoverage {
  uint64_t runs = 0;
  std::vector<std::array<uint64_t, 2>> branches;  // taken and not, in the order of the code

  LineCoverage& operator+=(const LineCoverage& other);
};

// By file and line.
using Coverage = std::map<std::string, std::map<uint32_t, LineCoverage>>;

// A trace file, as genhtml and Codecov take it.
std::string to_lcov(const Coverage& coverage);

}  // namespace softwarp::profile
