#include "debug/marks.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "support/names.hpp"

namespace softwarp::debug {
namespace {

using ir::Site;
using ir::SourceFrame;

// Either path may be the end of the other, since compilers record some as they were given.
bool is_same_file(std::string_view a, std::string_view b) {
  const auto ends_in = [](std::string_view path, std::string_view end) {
    while (end.starts_with("./") || end.starts_with("../")) end.remove_prefix(end.find('/') + 1);
    return path == end || (path.ends_with(end) && !end.starts_with('/') && path[path.size() - end.size() - 1] == '/');
  };
  return !a.empty() && !b.empty() && (ends_in(a, b) || ends_in(b, a));
}

uint32_t own_function(const ir::Unit& unit, const Site& site) {
  uint32_t frame = site.frame;
  while (unit.frames[frame].inlined_at) frame = unit.frames[frame].inlined_at;
  return unit.frames[frame].function;
}

template <typename Test>
std::vector<bool> strings_that(const ir::Unit& unit, uint32_t SourceFrame::* field, Test test) {
  std::set<uint32_t> used;
  for (const SourceFrame& frame : unit.frames) used.insert(frame.*field);
  std::vector<bool> matches(unit.strings.size());
  for (const uint32_t string : used) matches[string] = string && test(unit.strings[string]);
  return matches;
}

// A line with no code stands for the next that has some, within a function.
uint32_t line_with_code(const ir::Unit& unit, const std::vector<bool>& is_file, uint32_t line) {
  std::map<uint32_t, std::set<uint32_t>> lines_of;
  for (const SourceFrame& frame : unit.frames) {
    if (is_file[frame.file] && frame.line) lines_of[frame.function].insert(frame.line);
  }
  uint32_t nearest = UINT32_MAX;
  for (const auto& [function, lines] : lines_of) {
    if (*lines.begin() <= line && line <= *lines.rbegin()) nearest = std::min(nearest, *lines.lower_bound(line));
  }
  return nearest;
}

std::vector<bool> covered_frames(const ir::Unit& unit, const Breakpoint& breakpoint) {
  const bool is_function = !breakpoint.function.empty();
  const auto field = is_function ? &SourceFrame::function : &SourceFrame::file;
  const std::vector<bool> matches = strings_that(unit, field, [&](const std::string& name) {
    return is_function ? matches_kernel(breakpoint.function, name) : is_same_file(name, breakpoint.file);
  });
  const uint32_t line = is_function ? 0 : line_with_code(unit, matches, breakpoint.line);
  std::vector<bool> covered(unit.frames.size());
  for (size_t i = 0; i < covered.size(); ++i) {
    const SourceFrame& frame = unit.frames[i];
    covered[i] = (matches[frame.*field] && (is_function || frame.line == line)) || covered[frame.inlined_at];
  }
  return covered;
}

}  // namespace

Marks::Marks(const ir::Unit& unit, std::span<const Breakpoint> breakpoints) : ids_(unit.sites.size()) {
  if (breakpoints.empty()) return;
  const std::vector<bool> is_prologue = find_prologues(unit);
  for (const Breakpoint& breakpoint : breakpoints) {
    const std::vector<bool> covered = covered_frames(unit, breakpoint);
    for (size_t i = 1; i < ids_.size(); ++i) {
      const Site& site = unit.sites[i];
      const bool is_ptx_line = site.ptx_line == breakpoint.line &&
                               (breakpoint.file == "ptx" || is_same_file(unit.strings[site.module], breakpoint.file));
      if (!is_ptx_line && !(covered[site.frame] && !(is_prologue[i] && breakpoint.line == 0))) continue;
      ids_[i].push_back(breakpoint.id);
      if (located_.empty() || located_.back() != breakpoint.id) located_.push_back(breakpoint.id);
    }
  }
}

std::vector<bool> find_prologues(const ir::Unit& unit) {
  struct Start {
    uint32_t frame;
    uint32_t first_statement = 0;  // its line in the PTX
  };
  std::map<uint32_t, Start> starts;
  for (const Site& site : std::span(unit.sites).subspan(1)) {
    Start& start = starts.try_emplace(own_function(unit, site), Start{site.frame}).first->second;
    if (!start.first_statement && site.frame != start.frame) start.first_statement = site.ptx_line;
  }
  std::vector<bool> is_prologue(unit.sites.size());
  for (size_t i = 1; i < is_prologue.size(); ++i)
    is_prologue[i] = unit.sites[i].ptx_line < starts[own_function(unit, unit.sites[i])].first_statement;
  return is_prologue;
}

}  // namespace softwarp::debug
