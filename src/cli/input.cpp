#include "cli/input.hpp"

#include <algorithm>
#include <cstdint>

#include "cli/files.hpp"
#include "cli/progress.hpp"
#include "cli/text.hpp"
#include "support/error.hpp"
#include "support/plural.hpp"

namespace softwarp::cli {
namespace {

bool is_utf16(std::string_view contents) {
  return contents.starts_with("\xFF\xFE") || contents.starts_with("\xFE\xFF");
}

image::Findings search(const std::string& path, std::string_view contents) {
  image::Findings findings;
  {
    Progress progress("Reading images");
    findings =
        image::find_modules(image::as_bytes(contents), [&](size_t done, size_t all) { progress.update(done, all); });
  }
  for (const std::string& warning : findings.warnings) report(fmt::format("{}: {}", path, warning));
  return findings;
}

[[noreturn]] void fail_for_no_ptx(const std::string& path, std::string_view contents, const image::Findings& findings) {
  if (is_utf16(contents)) fail(Failure::InvalidInput, "{} is UTF-16; convert it with iconv -f UTF-16 -t UTF-8", path);
  if (findings.images == 0) {
    fail(Failure::InvalidInput, "{} has no PTX: nothing in it starts with .version and .target", path);
  }
  fail(Failure::InvalidInput,
       "{} has {} but no PTX that can be read. To keep the PTX, build with -arch=sm_80 or -lineinfo", path,
       count_of(findings.images, "CUDA image"));
}

// Named and padded so that messages point into the user's file, where its lines are the module's.
lower::Source source_of(const std::string& path, size_t number, image::FoundModule& module) {
  if (module.line == 0) return {fmt::format("{} (module {})", path, number), std::move(module.text)};
  return {path, std::move(module.text.insert(0, module.line - 1, '\n'))};
}

}  // namespace

Option file_operand(std::string& path) {
  return {"FILE", "", "PTX, a program, a library, a fatbin, a cubin or a log; - for standard input", store(path), true};
}

Option module_option(std::optional<size_t>& number) {
  return {"--module", "N", "Use only this module of the file, as 'extract' and 'inspect' number them",
          [&number](const std::string& text) { number = parse_count(text, "--module", 1, UINT32_MAX); }};
}

std::vector<image::FoundModule> search_file(const std::string& path, std::string_view contents) {
  image::Findings findings = search(path, contents);
  if (findings.modules.empty()) fail_for_no_ptx(path, contents, findings);
  return std::move(findings.modules);
}

std::vector<Unit> read_units(const std::string& path, std::optional<size_t> only_module) {
  const std::string contents = read_file(path);
  image::Findings findings = search(path, contents);
  std::vector<image::FoundModule>& modules = findings.modules;
  const std::optional<image::Target> target = image::target_of(contents);
  const bool has_line_feeds = contents.find('\n') != std::string::npos;
  const bool is_one_module =
      modules.size() == 1 && modules[0].copies == 1 && modules[0].line != 0 && target && has_line_feeds;
  if (path.ends_with(".ptx") && findings.images == 0 && !is_utf16(contents) && (modules.empty() || is_one_module)) {
    const std::string_view text = image::until_nul(contents);
    if (contents.find_first_not_of(std::string_view("\0 \t\r\n", 5), text.size()) != std::string::npos) {
      fail(Failure::InvalidInput, "{}:{}: the text goes on after a NUL byte; 'softwarp extract' may repair it", path,
           std::ranges::count(text, '\n') + 1);
    }
    modules = {{.text = std::string(text), .line = 1, .target = target}};
  }
  if (modules.empty()) fail_for_no_ptx(path, contents, findings);
  if (only_module > modules.size())
    fail(Failure::InvalidInput, "{} has only {}", path, count_of(modules.size(), "module"));

  std::vector<Unit> units;
  for (size_t first = 0; first < modules.size(); ++first) {
    if (only_module && first + 1 != only_module) continue;
    const auto belongs = [&](size_t i) {
      return i == first ||
             (modules[i].relocatable && modules[first].relocatable && modules[i].target == modules[first].target);
    };
    const auto is_linked_already = [&](const Unit& unit) { return belongs(unit.number - 1); };
    if (modules[first].relocatable && std::any_of(units.begin(), units.end(), is_linked_already)) continue;
    Unit& unit = units.emplace_back(Unit{first + 1, modules[first].target});
    const size_t end = modules[first].relocatable ? modules.size() : first + 1;
    for (size_t i = modules[first].relocatable ? 0 : first; i < end; ++i) {
      if (!belongs(i)) continue;
      unit.sources.push_back(source_of(path, i + 1, modules[i]));
      for (const std::string& repair : modules[i].repairs)
        report(fmt::format("{}: {}", unit.sources.back().name, repair));
    }
  }
  return units;
}

}  // namespace softwarp::cli
