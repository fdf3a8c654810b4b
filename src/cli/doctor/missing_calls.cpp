#include "cli/doctor/missing_calls.hpp"

#include <filesystem>
#include <set>

#include "cli/environment.hpp"
#include "cli/files.hpp"
#include "cli/text.hpp"
#include "support/error.hpp"

namespace softwarp::cli {

void check_imports(Checklist& list, const std::string& path, const image::Elf& file) {
  std::set<std::string_view> imports;
  for (const image::Elf::Symbol& symbol : file.symbols()) {
    if (!symbol.defined) imports.insert(symbol.name);
  }
  // A framework's library imports far more than any one program calls.
  const bool is_program = imports.contains("__libc_start_main");
  for (const std::string_view name : file.needed_libraries()) {
    const std::string ours = fmt::format("{}/{}", library_folder(), name);
    if (!std::filesystem::exists(ours)) continue;
    const std::string contents = read_file(ours);
    std::set<std::string> missing;
    // cuda/unwritten.cpp defines them weakly.
    for (const image::Elf::Symbol& symbol : image::Elf(image::as_bytes(contents)).symbols()) {
      const bool is_refusal = symbol.defined && symbol.is_weak && !symbol.name.starts_with("_Z");
      if (is_refusal && imports.contains(symbol.name)) missing.emplace(symbol.name);
    }
    if (missing.empty()) continue;
    const std::vector<std::string> names(missing.begin(), missing.end());
    const std::string finding = fmt::format(
        "{} imports calls that Softwarp's {} lacks, and that fail if they are made: {}", path, name, join(names, ", "));
    if (is_program) {
      list.problem(finding);
    } else {
      list.note(finding);
    }
  }
}

}  // namespace softwarp::cli
