// A cubin keeps its PTX only if it is compiled with line information. nvcc takes that option from a variable, but NVRTC
// has none, so `softwarp run` preloads this wrapper of its one compiling call. NVIDIA's library still does the work.
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <new>
#include <string_view>
#include <vector>

extern "C" [[gnu::visibility("default")]] int nvrtcCompileProgram(void* program, int count, const char* const* options);

namespace {

using Compile = decltype(nvrtcCompileProgram);

constexpr int kOutOfMemory = 1;
constexpr int kInternalError = 11;

// Looks in a loaded library and those that it links.
Compile* find_through(const char* path) {
  void* library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
  void* function = dlsym(library, "nvrtcCompileProgram");
  dlclose(library);
  return function == reinterpret_cast<void*>(nvrtcCompileProgram) ? nullptr : reinterpret_cast<Compile*>(function);
}

// The NVRTC that the caller would have reached: the one it links, a global one, or one that it opened.
Compile* find_original(const void* caller) {
  Dl_info info{};
  link_map* object = nullptr;
  if (dladdr1(caller, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) != 0) {
    if (Compile* linked = find_through(object->l_name)) return linked;
  }
  if (void* global = dlsym(RTLD_NEXT, "nvrtcCompileProgram")) return reinterpret_cast<Compile*>(global);
  const char* path = nullptr;
  dl_iterate_phdr(
      [](dl_phdr_info* loaded, size_t, void* found) -> int {
        if (std::string_view(loaded->dlpi_name).find("/libnvrtc.") == std::string_view::npos) return 0;
        *static_cast<const char**>(found) = loaded->dlpi_name;
        return 1;
      },
      &path);
  return path != nullptr ? find_through(path) : nullptr;
}

bool would_drop_ptx(const std::vector<const char*>& options) {
  const auto any = [&](auto matches) {
    return std::any_of(options.begin(), options.end(), [&](const char* word) { return word && matches(word); });
  };
  return any([](std::string_view word) { return word.starts_with("sm_") || word.find("=sm_") != word.npos; }) &&
         !any([](std::string_view word) {
           return word == "-G" || word == "--device-debug" || word == "-lineinfo" || word == "--generate-line-info";
         });
}

}  // namespace

int nvrtcCompileProgram(void* program, int count, const char* const* options) try {
  Compile* original = find_original(__builtin_return_address(0));
  if (original == nullptr) return kInternalError;
  if (count <= 0 || options == nullptr) return original(program, count, options);
  std::vector<const char*> all(options, options + count);
  if (would_drop_ptx(all)) all.push_back("-lineinfo");
  return original(program, static_cast<int>(all.size()), all.data());
} catch (const std::bad_alloc&) {
  return kOutOfMemory;
}
