#include "cli/kernel_choice.hpp"

#include <algorithm>

#include "cli/text.hpp"
#include "support/error.hpp"
#include "support/names.hpp"
#include "support/plural.hpp"
#include "support/settings.hpp"

namespace softwarp::cli {
namespace {

std::string listing(const std::vector<std::string>& lines) {
  constexpr size_t kMostLines = 20;
  std::string text;
  for (size_t i = 0; i < std::min(lines.size(), kMostLines); ++i) text += "\n  " + lines[i];
  return lines.size() > kMostLines ? fmt::format("{}\n  and {} more", text, lines.size() - kMostLines) : text;
}

}  // namespace

std::vector<size_t> match_kernels(const std::vector<std::string>& names, std::string_view pattern) {
  std::vector<size_t> whole;
  std::vector<size_t> partial;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string demangled = demangle(names[i]);
    if (pattern == demangled || matches_kernel(std::string(pattern), names[i])) whole.push_back(i);
    if (names[i].find(pattern) != std::string::npos || demangled.find(pattern) != std::string::npos)
      partial.push_back(i);
  }
  return whole.empty() ? partial : whole;
}

ChosenKernel choose_kernel(const std::string& path, std::optional<size_t> only_module, std::string_view pattern) {
  struct Place {
    size_t unit;
    size_t index;
  };
  std::vector<Unit> units = read_units(path, only_module);
  std::vector<std::shared_ptr<const lower::Program>> programs;
  std::vector<std::string> names;
  std::vector<Place> places;
  for (const Unit& unit : units) {
    const lower::Program& program = *programs.emplace_back(std::make_shared<const lower::Program>(unit.sources));
    for (size_t i = 0; i < program.kernels().size(); ++i) {
      names.push_back(program.kernels()[i].name);
      places.push_back({programs.size() - 1, i});
    }
  }
  const auto describe = [&](const std::vector<size_t>& kernels) {
    std::vector<std::string> lines;
    for (const size_t i : kernels) {
      const std::string module = fmt::format("  (module {})", units[places[i].unit].number);
      lines.push_back(demangle(names[i]) + (units.size() > 1 ? module : ""));
    }
    return listing(lines);
  };

  std::vector<size_t> matches = match_kernels(names, pattern);
  if (matches.empty()) {
    fail(Failure::InvalidInput, "{} has no kernel '{}'. It has {}{}{}", path, pattern, count_of(names.size(), "kernel"),
         names.empty() ? "" : ":", describe(match_kernels(names, "")));
  }
  // Of one kernel's builds, the newest that the device runs wins; if it runs none, the oldest.
  const auto rank = [&, arch = read_settings().arch](size_t i) {
    const image::Target target = units[places[i].unit].target.value_or(image::Target());
    return target.runs_on(arch) ? static_cast<int>(target.arch) : -static_cast<int>(target.arch);
  };
  const size_t best =
      *std::max_element(matches.begin(), matches.end(), [&](auto a, auto b) { return rank(a) < rank(b); });
  std::erase_if(matches, [&](size_t i) { return names[i] == names[best] && rank(i) < rank(best); });
  if (matches.size() > 1 && pattern.empty()) {
    fail(Failure::InvalidInput, "{} has {}; name one:{}", path, count_of(matches.size(), "kernel"), describe(matches));
  }
  if (matches.size() > 1) {
    fail(Failure::InvalidInput, "'{}' fits {} of {}; give more of the name{}:{}", pattern,
         count_of(matches.size(), "kernel"), path, units.size() > 1 ? ", or --module" : "", describe(matches));
  }
  return {std::move(units[places[best].unit]), programs[places[best].unit], places[best].index};
}

}  // namespace softwarp::cli
