// Findings as other programs read them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "check/finding.hpp"

namespace softwarp::check {

// On one line.
std::string to_json(const Finding& finding);

// The findings of all of a command's processes, with repeats folded.
class Findings {
 public:
  // Takes a line of to_json, and returns the report unless it is a repeat.
  std::optional<std::string> add(const std::string& line);

  const std::map<std::string, unsigned>& kinds() const { return kinds_; }
  size_t size() const { return entries_.size(); }
  std::string json() const;

 private:
  struct Entry {
    std::string line;
    uint64_t count = 0;
  };
  std::vector<Entry> entries_;
  std::map<std::string, size_t> by_identity_;
  std::map<std::string, unsigned> kinds_;
};

}  // namespace softwarp::check
