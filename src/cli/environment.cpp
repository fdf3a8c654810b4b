#include "cli/environment.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "cli/text.hpp"
#include "support/drop_ins.hpp"
#include "support/error.hpp"
#include "support/settings.hpp"

namespace softwarp::cli {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

enum class Place { First, Last };

// Adds to a list once, however deeply calls of `softwarp run` are nested.
void add_to_list(const char* name, const std::string& item, char separator, Place place) {
  const std::string list = variable(name);
  if (place == Place::First ? (list + separator).starts_with(item + separator)
                            : (separator + list).ends_with(separator + item)) {
    return;
  }
  const std::string joined = place == Place::First ? item + separator + list : list + separator + item;
  setenv(name, list.empty() ? item.c_str() : joined.c_str(), 1);
}

// The loader's lists cannot quote their separators, so a folder with one in its path is reached through a link.
fs::path plain_alias(const fs::path& folder) {
  if (folder.native().find_first_of(" :;$") == std::string::npos) return folder;
  const fs::path links = fmt::format("/tmp/softwarp-{}", geteuid());
  mkdir(links.c_str(), S_IRWXU);
  struct stat status = {};
  if (lstat(links.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
      (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    fail(Failure::InvalidInput, "LD_PRELOAD cannot hold the path '{}', and {} is not a private folder for a link to it",
         folder.native(), links.native());
  }
  fs::path link = links / fmt::format("{:016x}", fs::hash_value(folder));
  if (symlink(folder.c_str(), link.c_str()) != 0 && errno != EEXIST) {
    fail(Failure::InvalidInput, "cannot make the link {}: {}", link.native(), std::strerror(errno));
  }
  return link;
}

}  // namespace

std::string find_on_path(const std::string& program) {
  const std::string path = variable("PATH");
  for (const std::string_view folder : split(path, ':')) {
    const fs::path candidate = fs::path(folder) / program;
    if (access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return "";
}

std::string library_folder() {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/softwarp";
  if (!fs::exists(folder / kDropInLibraries[0])) {
    fail(Failure::InvalidInput, "{} is missing; Softwarp's bin and lib folders must stay side by side",
         (folder / kDropInLibraries[0]).native());
  }
  return folder;
}

void enter_softwarp_environment() {
  read_settings();  // so that a bad variable is refused here, once
  const fs::path real_folder = library_folder();
  const fs::path folder = plain_alias(real_folder);

  // Preloading beats a program's DT_RPATH and absolute paths. It follows the user's own entries, since sanitizers
  // and tracers must come first. The search paths serve those who look for the files, and the linker.
  std::string libraries;
  for (const char* name : kDropInLibraries) {
    if (fs::exists(folder / name)) libraries += (libraries.empty() ? "" : ":") + (folder / name).native();
  }
  if (const fs::path wrapper = folder / "libsoftwarp_nvrtc.so"; fs::exists(wrapper))
    libraries += ":" + wrapper.native();
  add_to_list("LD_PRELOAD", libraries, ':', Place::Last);
  if (const fs::path auditor = folder / "libsoftwarp_loader.so"; fs::exists(auditor)) {
    add_to_list("LD_AUDIT", auditor, ':', Place::Last);
    add_to_list("GLIBC_TUNABLES", fmt::format("{}{}", kStaticTlsTunable, kStaticTlsBytes), ':', Place::First);
  }
  // For nvidia-smi. With no PATH there is a default, which setting it would hide.
  if (!variable("PATH").empty()) add_to_list("PATH", folder / "bin", ':', Place::First);
  add_to_list("LD_LIBRARY_PATH", folder, ':', Place::First);
  // A wheel cannot hold links, so it has linker scripts in a folder of their own.
  add_to_list("LIBRARY_PATH", fs::exists(folder / "link") ? folder / "link" : folder, ':', Place::First);
  add_to_list("ASAN_OPTIONS", "verify_asan_link_order=0", ':', Place::First);

  // Line information makes ptxas keep the PTX inside a cubin. CMake takes its default runtime from how nvcc links, so
  // these flags reach a project that has a toolchain file of its own too.
  add_to_list("NVCC_APPEND_FLAGS", "-cudart shared -lineinfo", ' ', Place::Last);
  // Line tables for the host, so that findings can name a launch's line. A later -g still gives all.
  add_to_list("NVCC_PREPEND_FLAGS", "-Xcompiler -g1", ' ', Place::First);
  if (variable("CMAKE_TOOLCHAIN_FILE").empty()) {
    setenv("CMAKE_TOOLCHAIN_FILE", (real_folder / "shared-runtime.cmake").c_str(), 1);
  }
  // PyCUDA's cache knows only of its own flags, and would give back a cubin without PTX.
  add_to_list("PYCUDA_DEFAULT_NVCC_FLAGS", "-lineinfo", ' ', Place::Last);
  // Allocators describe their pools to this tool, unless the user has another.
  if (variable("SOFTWARP_CHECK") == "1") setenv("NVTX_INJECTION64_PATH", (folder / "libsoftwarp_nvtx.so").c_str(), 0);
  // OpenBLAS's idle threads spin for 2^28 cycles, on cores that the next kernels want. It reads this only as it loads.
  setenv("OPENBLAS_THREAD_TIMEOUT", "18", 0);
  setenv("TRITON_LIBCUDA_PATH", folder.c_str(), 1);
  unsetenv("TRITON_DISABLE_LINE_INFO");
  // Its sitecustomize hooks the Python clients that have no such switch.
  add_to_list("PYTHONPATH", folder / "python", ':', Place::First);
}

int execute(const std::vector<std::string>& command) {
  constexpr int kNotExecutable = 126;
  constexpr int kNotFound = 127;
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(words[0], words.data());
  const int error = errno;
  report(fmt::format("cannot run '{}': {}", command[0], std::strerror(error)));
  return error == ENOENT ? kNotFound : kNotExecutable;
}

}  // namespace softwarp::cli
