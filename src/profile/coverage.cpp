#include "profile/coverage.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/text_file.hpp"

namespace softwarp::profile {
namespace {

std::string record_of(const std::string& file, const std::map<uint32_t, LineCoverage>& lines) {
  std::string text = fmt::format("TN:\nSF:{}\n", tidy_line(file));
  size_t ways = 0;
  size_t ways_taken = 0;
  for (const auto& [number, line] : lines) {
    for (size_t branch = 0; branch < line.branches.size(); ++branch) {
      const std::array<uint64_t, 2>& counts = line.branches[branch];
      for (size_t way = 0; way < counts.size(); ++way) {
        text += fmt::format("BRDA:{},{},{},{}\n", number, branch, way,
                            counts[0] + counts[1] ? std::to_string(counts[way]) : "-");
        ++ways;
        ways_taken += counts[way] != 0;
      }
    }
  }
  text += fmt::format("BRF:{}\nBRH:{}\n", ways, ways_taken);
  for (const auto& [number, line] : lines) text += fmt::format("DA:{},{}\n", number, line.runs);
  const auto have_run = std::ranges::count_if(lines, [](const auto& entry) { return entry.second.runs != 0; });
  return text + fmt::format("LF:{}\nLH:{}\nend_of_record\n", lines.size(), have_run);
}

}  // namespace

LineCoverage& LineCoverage::operator+=(const LineCoverage& other) {
  runs += other.runs;
  branches.resize(std::max(branches.size(), other.branches.size()));
  for (size_t i = 0; i < other.branches.size(); ++i) {
    branches[i][0] += other.branches[i][0];
    branches[i][1] += other.branches[i][1];
  }
  return *this;
}

std::string to_lcov(const Coverage& coverage) {
  std::string text;
  for (const auto& [file, lines] : coverage) text += record_of(file, lines);
  return text;
}

}  // namespace softwarp::profile
