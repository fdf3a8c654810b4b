#pragma once

#include <string>
#include <vector>

#include "check/finding.hpp"

namespace softwarp::check {

constexpr const char* kCheckVariable = "SOFTWARP_CHECK";
constexpr const char* kFindingsVariable = "SOFTWARP_FINDINGS";
constexpr const char* kLeaksVariable = "SOFTWARP_LEAKS";
constexpr const char* kFastVariable = "SOFTWARP_FAST";
constexpr const char* kFailLaunchVariable = "SOFTWARP_FAIL_LAUNCH";
constexpr const char* kSuppressionsVariable = "SOFTWARP_SUPPRESSIONS";

struct Suppression {
  std::string kind;     // or *
  std::string pattern;  // for a kernel, a file or FILE:LINE
};

// Throws an Error with the place of a bad line.
std::vector<Suppression> read_suppressions(const std::string& path);

struct Options {
  bool is_on = false;
  bool is_fast = false;  // memory errors alone
  bool reports_leaks = false;
  bool fails_launch = false;
  std::string findings;  // a folder
  std::vector<Suppression> suppressions;

  bool is_thorough() const { return is_on && !is_fast; }
  bool suppresses(const Finding& finding) const;
};

// The environment as it was at the first call.
const Options& options();

}  // namespace softwarp::check
