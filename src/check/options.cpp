#include "check/options.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "support/error.hpp"
#include "support/names.hpp"
#include "support/nan_watch.hpp"
#include "support/text_file.hpp"

namespace softwarp::check {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool is_set(const char* name) {
  const std::string value = variable(name);
  if (!value.empty() && value != "0" && value != "1")
    fail(Failure::InvalidInput, "{} is '{}', but must be 0 or 1", name, value);
  return value == "1";
}

Options read_options() {
  if (!is_set(kCheckVariable)) return {};
  const std::string path = variable(kSuppressionsVariable);
  if (is_set(kNanVariable) && is_set(kFastVariable))
    fail(Failure::InvalidInput, "--fast looks only for memory errors, so it cannot go with --nan");
  return {.is_on = true,
          .is_fast = is_set(kFastVariable),
          .reports_leaks = is_set(kLeaksVariable),
          .fails_launch = is_set(kFailLaunchVariable),
          .findings = variable(kFindingsVariable),
          .suppressions = path.empty() ? std::vector<Suppression>() : read_suppressions(path)};
}

bool matches_place(const std::string& pattern, const std::string& place) {
  for (const std::string& whole : {pattern, "*/" + pattern, pattern + ":*", "*/" + pattern + ":*"}) {
    if (fnmatch(whole.c_str(), place.c_str(), 0) == 0) return true;
  }
  return false;
}

// Callers don't count, or a file's name would silence all that its kernels and launches lead to.
bool matches(const std::string& pattern, const Finding& finding) {
  if (matches_kernel(pattern, finding.symbol)) return true;
  for (const Event& event : finding.events) {
    if (matches_place(pattern, event.place()) || matches_kernel(pattern, event.kernel)) return true;
    if (matches_place(pattern, fmt::format("{}:{}", event.module, event.ptx_line))) return true;
    for (const Frame& frame : std::span(event.stack).first(event.shown)) {
      if (matches_place(pattern, frame.place())) return true;
    }
  }
  return std::ranges::any_of(finding.host, [&](const HostEvent& event) {
    return event.is_party && !event.stack.empty() && matches_place(pattern, event.stack.front().place());
  });
}

}  // namespace

std::vector<Suppression> read_suppressions(const std::string& path) {
  const auto lines = read_lines(path);
  if (!lines) fail(Failure::InvalidInput, "cannot read {}: {}", path, std::strerror(errno));
  std::vector<Suppression> suppressions;
  for (size_t i = 0; i < lines->size(); ++i) {
    const std::string line = tidy_line((*lines)[i]);
    if (line.empty() || line[0] == '#') continue;
    const size_t colon = line.find(':');
    if (colon >= line.size() - 1) fail(Failure::InvalidInput, "{}:{}: expected KIND:PATTERN", path, i + 1);
    const std::string kind = tidy_line(line.substr(0, colon));
    if (kind != "*" && std::find(std::begin(kKindNames), std::end(kKindNames), kind) == std::end(kKindNames)) {
      std::string known;
      for (const std::string_view name : kKindNames) known += fmt::format("{}, ", name);
      fail(Failure::InvalidInput, "{}:{}: the kind is '{}', but must be {}or *", path, i + 1, kind, known);
    }
    suppressions.push_back({kind, tidy_line(line.substr(colon + 1))});
  }
  return suppressions;
}

bool Options::suppresses(const Finding& finding) const {
  return std::any_of(suppressions.begin(), suppressions.end(), [&](const Suppression& each) {
    return (each.kind == "*" || each.kind == finding.kind) && matches(each.pattern, finding);
  });
}

const Options& options() {
  static const Options& current = *new Options(read_options());
  return current;
}

}  // namespace softwarp::check
