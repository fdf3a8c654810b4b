#include <filesystem>
#include <memory>

#include "cli/command.hpp"
#include "cli/files.hpp"
#include "cli/input.hpp"
#include "cli/text.hpp"
#include "support/error.hpp"
#include "support/plural.hpp"

namespace softwarp::cli {
namespace {

struct ExtractRequest {
  std::string file;
  std::string folder = ".";
};

std::string contents_of(const image::FoundModule& module, const std::string& name) {
  try {
    return count_of(lower::Program({{name, module.text}}).kernels().size(), "kernel");
  } catch (const Error& error) {
    // One module of a linked program need not stand alone, and a broken one is still worth having.
    report(error.what());
    return "not loadable by itself";
  }
}

int extract(const ExtractRequest& request) {
  namespace fs = std::filesystem;
  const std::vector<image::FoundModule> modules = search_file(request.file, read_file(request.file));
  const std::string stem = request.file == "-" ? "stdin" : fs::path(request.file).stem().native();
  for (size_t i = 0; i < modules.size(); ++i) {
    const image::FoundModule& module = modules[i];
    // The number keeps the name apart from the input's, so that nothing is written over that.
    const std::string name = fmt::format("{}.{}{}.ptx", stem, i + 1, module.target ? "." + module.target->name() : "");
    const std::string path = (fs::path(request.folder) / name).lexically_normal();
    write_file(path, {module.text});
    fmt::print("{}: {}, from {}{}\n", path, contents_of(module, path), module.place,
               module.copies > 1 ? fmt::format(" (found {} times)", module.copies) : "");
    for (const std::string& repair : module.repairs) fmt::print("  {}\n", repair);
  }
  return kSuccess;
}

}  // namespace

Command extract_command() {
  const auto request = std::make_shared<ExtractRequest>();
  return {.name = "extract",
          .summary = "Write each PTX module in a binary or a log as a .ptx file",
          .details =
              "Modules are found in programs, libraries, archives, fatbins and cubins, and in text: string literals,\n"
              "logs, listings and dumps. Each repair is listed. A module that occurs several times is written once.\n"
              "\n"
              "  softwarp extract ./app -o ptx",
          .options = {file_operand(request->file),
                      {"-o,--output", "DIR", "The folder to write into; by default, this one", store(request->folder)}},
          .run = [request] { return extract(*request); }};
}

}  // namespace softwarp::cli
