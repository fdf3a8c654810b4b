// A library with NVRTC's soname, for PyTorch, which looks its functions up in a handle and so passes by any preloaded
// wrapper. It links the wrapper, whose nvrtcCompileProgram is thus found in that handle, and forwards the other calls
// to NVIDIA's library. The Python hooks load this, and then that by its path.
#include <dlfcn.h>
#include <link.h>

#include <cstdint>
#include <string_view>

namespace {

// Every function takes up to six integers or pointers, and returns one.
using Word = uintptr_t;
using Function = Word(Word, Word, Word, Word, Word, Word);

constexpr Word kInternalError = 11;

Function* find_original(const char* name) {
  const char* path = nullptr;
  dl_iterate_phdr(
      [](dl_phdr_info* loaded, size_t, void* found) -> int {
        if (!std::string_view(loaded->dlpi_name).ends_with("/" SOFTWARP_SONAME)) return 0;
        *static_cast<const char**>(found) = loaded->dlpi_name;
        return 1;
      },
      &path);
  void* library = path != nullptr ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  return library != nullptr ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
}

}  // namespace

#define FORWARD(name)                                                                                   \
  extern "C" [[gnu::visibility("default")]] Word name(Word a, Word b, Word c, Word d, Word e, Word f) { \
    static Function* const original = find_original(#name);                                             \
    return original != nullptr ? original(a, b, c, d, e, f) : kInternalError;                           \
  }

FORWARD(nvrtcAddNameExpression)
FORWARD(nvrtcCreateProgram)
FORWARD(nvrtcDestroyProgram)
FORWARD(nvrtcGetCUBIN)
FORWARD(nvrtcGetCUBINSize)
FORWARD(nvrtcGetErrorString)
FORWARD(nvrtcGetLTOIR)
FORWARD(nvrtcGetLTOIRSize)
FORWARD(nvrtcGetLoweredName)
FORWARD(nvrtcGetNVVM)
FORWARD(nvrtcGetNVVMSize)
FORWARD(nvrtcGetNumSupportedArchs)
FORWARD(nvrtcGetOptiXIR)
FORWARD(nvrtcGetOptiXIRSize)
FORWARD(nvrtcGetPCHCreateStatus)
FORWARD(nvrtcGetPCHHeapSize)
FORWARD(nvrtcGetPCHHeapSizeRequired)
FORWARD(nvrtcGetPTX)
FORWARD(nvrtcGetPTXSize)
FORWARD(nvrtcGetProgramLog)
FORWARD(nvrtcGetProgramLogSize)
FORWARD(nvrtcGetSupportedArchs)
FORWARD(nvrtcGetTileIR)
FORWARD(nvrtcGetTileIRSize)
FORWARD(nvrtcSetFlowCallback)
FORWARD(nvrtcSetPCHHeapSize)
FORWARD(nvrtcVersion)
