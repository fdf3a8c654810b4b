#include <cstdlib>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>

#include "cli/child.hpp"
#include "cli/doctor/checks.hpp"
#include "cli/doctor/missing_calls.hpp"
#include "cli/environment.hpp"
#include "cli/files.hpp"
#include "cli/progress.hpp"
#include "cli/text.hpp"
#include "image/elf.hpp"
#include "image/fatbin.hpp"
#include "image/image.hpp"
#include "image/search/search.hpp"
#include "lower/program.hpp"
#include "support/drop_ins.hpp"
#include "support/plural.hpp"
#include "support/settings.hpp"

namespace softwarp::cli {
namespace {

namespace fs = std::filesystem;

// These need parts of NVIDIA's driver that are not documented.
constexpr std::string_view kClosedLibraries[] = {"libcudnn",      "libcufile",     "libcupti",
                                                 "libcusolverMg", "libcusparseLt", "libcutensor",
                                                 "libnpp",        "libnvidia-",    "libnvjpeg"};
// These only compile, and work as they are.
constexpr std::string_view kCompilerLibraries[] = {"libnvrtc", "libnvJitLink", "libnvvm", "libnvfatbin"};
constexpr std::string_view kPyTorchLibraries[] = {"libtorch", "libc10"};

// Lowering all the kernels of a larger file would take minutes.
constexpr size_t kLargestWhollyChecked = 256 << 20;
constexpr std::chrono::seconds kTimeForLargerFiles(3);

bool starts_with_any(std::string_view name, std::span<const std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(), [&](auto prefix) { return name.starts_with(prefix); });
}

// False for an image that is not a fatbin.
template <typename Test>
bool all_entries(image::Bytes image, Test test) {
  if (image::is_elf(image)) return false;
  const std::vector<image::FatbinEntry> entries = image::fatbin_entries(image);
  return std::all_of(entries.begin(), entries.end(), test);
}

// What the loader says, under Softwarp, of a program's libraries and of the symbols that none of them has.
std::string loader_report(const std::string& path) {
  return in_child_process("ldd", [&] {
    enter_softwarp_environment();
    // These would hide whether the program asks for Softwarp's libraries.
    unsetenv("LD_PRELOAD");
    unsetenv("LD_AUDIT");
    setenv("LC_ALL", "C", 1);
    setenv("SOFTWARP_SUBJECT", path.c_str(), 1);
    return output_of("ldd -r -- \"$SOFTWARP_SUBJECT\" 2>&1");
  });
}

class ProgramCheck {
 public:
  explicit ProgramCheck(Checklist& list) : list_(list) {}
  bool uses_cuda() const { return uses_cuda_; }

  void check_file(const std::string& path, std::string_view contents) {
    std::vector<std::string> damage;
    const std::vector<image::EmbeddedImage> images = image::find_images(image::as_bytes(contents), damage);
    for (const std::string& warning : damage) list_.note(fmt::format("{}: {}", path, warning));
    const bool has_static_runtime = image::is_elf(image::as_bytes(contents)) && check_runtime(path, contents);
    if (image::is_elf(image::as_bytes(contents))) check_imports(list_, path, image::Elf(image::as_bytes(contents)));

    std::vector<std::vector<image::Bytes>> programs;
    std::vector<image::Bytes> relocatable;
    for (const image::EmbeddedImage& image : images) {
      if (image.relocatable) {
        relocatable.push_back(image.bytes);
      } else if (!all_entries(image.bytes, [](const image::FatbinEntry& entry) { return entry.is_empty_cubin(); })) {
        programs.push_back({image.bytes});
      }
    }
    // A device link's own image has only cubins, and is never loaded: its inputs are.
    const auto link = std::find_if(programs.begin(), programs.end(), [](const std::vector<image::Bytes>& program) {
      return all_entries(program[0], [](const auto& entry) { return entry.kind == image::FatbinEntry::Kind::Cubin; });
    });
    if (!relocatable.empty() && link != programs.end()) programs.erase(link);
    if (!relocatable.empty()) programs.push_back(relocatable);
    if (image::target_of(contents)) programs.push_back({image::as_bytes(contents)});
    uses_cuda_ |= has_static_runtime || !programs.empty();
    check_code(path, programs, contents.size() > kLargestWhollyChecked);
  }

  void check_libraries(const std::string& path, const std::vector<std::string_view>& needed) {
    const std::string report = loader_report(path);
    // An extension is not to blame for all that PyTorch brings, and never calls.
    const bool extends_pytorch =
        std::ranges::any_of(needed, [](std::string_view name) { return starts_with_any(name, kPyTorchLibraries); });
    if (extends_pytorch) note_pytorch();
    for (std::string_view line : split(report, '\n')) {
      line.remove_prefix(std::min(line.find_first_not_of('\t'), line.size()));
      constexpr std::string_view kUndefined = "undefined symbol: ";
      if (line.starts_with(kUndefined)) check_missing_symbol(line.substr(kUndefined.size()));
      const size_t arrow = line.find(" => ");
      if (arrow == std::string_view::npos) continue;
      const std::string_view name = line.substr(0, arrow);
      if (extends_pytorch && (starts_with_any(name, kPyTorchLibraries) || std::ranges::count(needed, name) == 0))
        continue;
      const std::string_view place = line.substr(arrow + 4);
      check_library(std::string(name), std::string(place.substr(0, place.rfind(" (0x"))));
    }
  }

  void note_pytorch() {
    uses_cuda_ = true;
    list_.good(
        "under Python, PyTorch's own operators run on the host; 'softwarp doctor python3' says whether they can");
  }

 private:
  // Returns whether the file has the static runtime.
  bool check_runtime(const std::string& path, std::string_view contents) {
    const std::vector<image::Elf::Symbol> symbols = image::Elf(image::as_bytes(contents)).symbols();
    const auto has = [&](bool defined) {
      return std::any_of(symbols.begin(), symbols.end(), [&](const image::Elf::Symbol& symbol) {
        return symbol.defined == defined && symbol.name.starts_with("__cudaRegisterFatBinary");
      });
    };
    // Stripped, it still has the names of its errors and of the driver call through which it starts.
    const auto mentions = [&](std::string_view text) { return contents.find(text) != std::string_view::npos; };
    if (!has(true) && (has(false) || !mentions("cudaErrorInsufficientDriver") || !mentions("cuGetExportTable")))
      return false;
    list_.problem(
        fmt::format("{} has NVIDIA's static runtime, which runs only on NVIDIA's driver. Build it again under "
                    "'softwarp run', or link it with nvcc's -cudart shared",
                    path));
    return true;
  }

  void check_code(const std::string& path, const std::vector<std::vector<image::Bytes>>& programs, bool may_stop) {
    const auto deadline = std::chrono::steady_clock::now() + kTimeForLargerFiles;
    size_t checked = 0;
    std::map<std::string, size_t> obstacles;
    size_t kernels = 0;
    size_t runnable = 0;
    {
      Progress progress(fmt::format("Checking the modules of {}", fs::path(path).filename().native()));
      for (; checked < programs.size() && !(may_stop && std::chrono::steady_clock::now() > deadline); ++checked) {
        progress.update(checked, programs.size());
        const auto attempt = [&](const auto& step) {
          try {
            step();
          } catch (const Error& error) {
            ++obstacles[error.what()];
          }
        };
        attempt([&] {
          const lower::Program program = load(programs[checked]);
          kernels += program.kernels().size();
          for (size_t kernel = 0; kernel < program.kernels().size(); ++kernel) {
            attempt([&] { program.lower(kernel), ++runnable; });
          }
        });
      }
    }
    if (checked < programs.size())
      list_.note(fmt::format("{} is large, so only {} of its {} modules were checked", path, checked, programs.size()));
    if (runnable != 0) list_.good(fmt::format("{}: {} of {} can run", path, runnable, count_of(kernels, "kernel")));
    constexpr size_t kMostShown = 10;
    size_t shown = 0;
    for (const auto& [obstacle, count] : obstacles) {
      if (++shown > kMostShown) return list_.note(fmt::format("{}: and {} more", path, obstacles.size() - kMostShown));
      list_.problem(fmt::format("{}: {}{}", path, obstacle, count > 1 ? fmt::format(" ({} times)", count) : ""));
    }
  }

  lower::Program load(const std::vector<image::Bytes>& images) const {
    image::Choice choice = image::choose_ptx(images, arch_);
    if (choice.outcome != image::Choice::Outcome::Found) throw Error(Failure::Unsupported, choice.remedy);
    std::vector<lower::Source> sources;
    for (image::PtxText& module : choice.modules) sources.push_back({std::move(module.name), std::move(module.text)});
    return lower::Program(std::move(sources));
  }

  void check_missing_symbol(std::string_view text) {
    const std::string_view name = text.substr(0, text.find_first_of(",\t "));
    if (name.starts_with("cu") || name.starts_with("__cuda")) list_.problem(fmt::format("no library has {}", name));
  }

  void check_library(const std::string& name, const std::string& path) {
    if (starts_with_any(name, kDropIns)) {
      uses_cuda_ = true;
      if (fs::exists(fs::path(library_folder()) / name))
        return list_.good(fmt::format("Softwarp stands in for {}", name));
      list_.problem(fmt::format("Softwarp has no {}. Build with CUDA 12 or 13", name));
    } else if (starts_with_any(name, kClosedLibraries)) {
      uses_cuda_ = true;
      list_.problem(
          fmt::format("{} works only on NVIDIA's driver. The program can run only as far as it makes no call "
                      "to that; build it without",
                      name));
    } else if (path == "not found") {
      list_.problem(fmt::format("the loader cannot find {}. Add its folder to LD_LIBRARY_PATH", name));
    } else if (!starts_with_any(name, kCompilerLibraries)) {
      check_file(path, read_file(path));
    }
  }

  Checklist& list_;
  const unsigned arch_ = read_settings().arch;
  bool uses_cuda_ = false;
};

}  // namespace

bool check_program(Checklist& list, const std::string& name) {
  const std::string found = fs::exists(name) ? name : find_on_path(name);
  const std::string path = found.empty() ? name : found;
  ProgramCheck check(list);
  const char* aten = std::getenv("SOFTWARP_ATEN");
  const bool is_pytorch = starts_with_any(fs::path(path).filename().native(), kPyTorchLibraries) && fs::exists(path);
  if (is_pytorch && (aten == nullptr || std::string_view(aten) != "ptx")) {
    check.note_pytorch();
    return true;
  }
  const std::string contents = read_file(path);
  check.check_file(path, contents);
  const image::Bytes bytes = image::as_bytes(contents);
  if (image::is_elf(bytes) && !is_pytorch) {
    const std::vector<std::string_view> needed = image::Elf(bytes).needed_libraries();
    if (!needed.empty()) check.check_libraries(fs::absolute(path), needed);
  }
  return check.uses_cuda();
}

}  // namespace softwarp::cli
