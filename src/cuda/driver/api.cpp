#include "api.hpp"

#include <dlfcn.h>

#include <atomic>
#include <cctype>
#include <cstring>
#include <map>
#include <string>

#include "device/code/module.hpp"
#include "device/process.hpp"
#include "support/tool_table.hpp"

namespace softwarp::driver {

CUresult refusal(const std::exception& error, const char* entry_point) {
  std::string_view name = entry_point;
  if (*error.what()) report(fmt::format("{}: {}", name.substr(0, name.find("_v")), error.what()));
  return result_of(error);
}

CUresult call_locked(CUresult (*invoke)(const void*), const void* body, const char* entry_point) {
  if (!is_initialized()) return CUDA_ERROR_NOT_INITIALIZED;
  try {
    if (this_thread().is_in_callback) refuse(CUDA_ERROR_NOT_PERMITTED, "a stream's host function may not call CUDA");
    const std::lock_guard lock(device_lock());
    return invoke(body);
  } catch (const std::exception& error) {
    return refusal(error, entry_point);
  }
}

size_t store_text(char* buffer, size_t capacity, std::string_view text) {
  if (!buffer || capacity == 0) return 0;
  const size_t length = text.copy(buffer, capacity - 1);
  buffer[length] = '\0';
  return length;
}

namespace {

struct ResultText {
  const char* name;
  std::string description;
};

// CUDA_ERROR_INVALID_VALUE gives "invalid value".
std::string describe_result(std::string_view name) {
  std::string words(name.substr(name.starts_with("CUDA_ERROR_") ? 11 : 5));
  for (char& letter : words) letter = letter == '_' ? ' ' : static_cast<char>(std::tolower(letter));
  return words;
}

std::map<int, ResultText> make_result_texts() {
  static constexpr std::pair<CUresult, const char*> kNames[] = {
#define RESULT(name) {name, #name},
#include "results.inc"
#undef RESULT
  };
  std::map<int, ResultText> texts;
  for (const auto& [result, name] : kNames) texts[result] = {name, describe_result(name)};
  // Clients' own tests and error handlers look for these words.
  texts[CUDA_SUCCESS].description = "no error";
  texts[CUDA_ERROR_INVALID_VALUE].description = "invalid argument";
  texts[CUDA_ERROR_NOT_INITIALIZED].description = "initialization error";
  texts[CUDA_ERROR_INVALID_DEVICE].description = "invalid device ordinal";
  texts[CUDA_ERROR_INVALID_CONTEXT].description = "invalid device context";
  texts[CUDA_ERROR_INVALID_HANDLE].description = "invalid resource handle";
  texts[CUDA_ERROR_NOT_FOUND].description = "named symbol not found";
  texts[CUDA_ERROR_NOT_READY].description = "device not ready";
  texts[CUDA_ERROR_ILLEGAL_ADDRESS].description = "an illegal memory access was encountered";
  texts[CUDA_ERROR_ASSERT].description = "device-side assert triggered";
  texts[CUDA_ERROR_LAUNCH_FAILED].description = "unspecified launch failure";
  texts[CUDA_ERROR_NOT_SUPPORTED].description = "operation not supported";
  return texts;
}

CUresult give_result_text(CUresult result, const char** text, bool wants_name) try {
  static const auto texts = make_result_texts();
  if (!text) return CUDA_ERROR_INVALID_VALUE;
  const auto found = texts.find(result);
  *text = found == texts.end() ? nullptr : wants_name ? found->second.name : found->second.description.c_str();
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
} catch (const std::exception& error) {
  return result_of(error);
}

// What to tell the user of code that asks for NVIDIA's private interfaces. Its compilers do, and carry on without.
std::string remedy_for(std::string_view path) {
  const std::string_view file = path.substr(path.rfind('/') + 1);
  for (const char* compiler : {"libnvrtc", "libnvvm", "libnvJitLink", "libnvfatbin", "libffi", "_ctypes"}) {
    if (file.starts_with(compiler)) return "";
  }
  if (file.starts_with("libcudart")) {
    return fmt::format(
        "{} is NVIDIA's runtime, which works only with NVIDIA's driver. Start the program with `softwarp run`, which "
        "loads Softwarp's in its place.",
        path);
  }
  for (const char* library : {"libcublas", "libcudnn", "libcufft", "libcurand", "libcusparse", "libcusolver",
                              "libcutensor", "libcufile", "libcupti", "libnccl", "libnpp", "libnvjpeg"}) {
    if (file.starts_with(library))
      return fmt::format(
          "{} works only with NVIDIA's driver, so its calls will fail. Use a build or an option of the program that "
          "does without it.",
          path);
  }
  return fmt::format(
      "{} holds NVIDIA's static runtime, which works only with NVIDIA's driver. Relink it with `-cudart shared` (in "
      "CMake, "
      "-DCMAKE_CUDA_RUNTIME_LIBRARY=Shared), or build it under `softwarp run`.",
      path);
}

int give_assembly(void* function, std::array<unsigned, 3> block, std::string* text) {
  return answer(text, [&] {
    return Function::resolve(static_cast<CUfunction>(function))->kernel().assembly({block[0], block[1], block[2]});
  });
}

constexpr ToolTable kToolTable = {give_assembly};

__attribute__((destructor)) void at_exit() { finish_at_exit(); }

}  // namespace
}  // namespace softwarp::driver

using namespace softwarp::driver;

// The linker sends the library's requests for static destructors here, LLVM's among them, and none is granted: exit
// handlers still call us, and kernels may still be running or being compiled.
extern "C" int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }

CUresult cuInit(unsigned flags) try {
  require(flags == 0);
  initialize();
  return CUDA_SUCCESS;
} catch (const std::exception& error) {
  return refusal(error, __func__);
}

CUresult cuDriverGetVersion(int* version) {
  store_if_wanted(version, CUDA_VERSION);
  return version ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult result, const char** text) { return give_result_text(result, text, true); }
CUresult cuGetErrorString(CUresult result, const char** text) { return give_result_text(result, text, false); }

CUresult cuGetExportTable(const void** table, const CUuuid* id) try {
  static std::atomic_flag has_advised;
  if (id && std::string_view(id->bytes, sizeof id->bytes) == softwarp::kToolTableId) {
    store_if_wanted(table, &kToolTable);
    return CUDA_SUCCESS;
  }
  store_if_wanted(table, nullptr);
  Dl_info caller{};
  if (dladdr(__builtin_return_address(0), &caller) && caller.dli_fname) {
    const std::string remedy = remedy_for(caller.dli_fname);
    if (!remedy.empty() && !has_advised.test_and_set()) softwarp::report(remedy);
  }
  return CUDA_ERROR_NOT_SUPPORTED;
} catch (const std::exception& error) {
  return result_of(error);
}

// No profiler is ever attached, and then these do nothing on a GPU either.
CUresult cuProfilerStart() {
  return call([] { Context::current(); });
}
CUresult cuProfilerStop() {
  return call([] { Context::current(); });
}
