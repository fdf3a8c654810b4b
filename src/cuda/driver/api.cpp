#include "api.hpp"

#include "device/checking.hpp"
#include "device/graph/capture.hpp"
#include "device/ordering.hpp"
#include "device/process.hpp"
#include "situations.hpp"

namespace softwarp::driver {

static std::string_view base_name(std::string_view entry_point) {
  return entry_point.substr(0, entry_point.find("_v"));
}

CUresult refusal(const std::exception& error, const char* entry_point) {
  // Before that, the checker's own options may be what is wrong.
  const std::string place = *error.what() && is_initialized() ? checking::place_of_call() : "";
  if (*error.what()) report(fmt::format("{}{}: {}", base_name(entry_point), place, error.what()));
  return result_of(error);
}

CUresult call_locked(CUresult (*invoke)(const void*), const void* body, const char* entry_point) {
  if (!is_initialized()) return CUDA_ERROR_NOT_INITIALIZED;
  try {
    if (this_thread().is_in_callback && !is_allowed_in_callback(base_name(entry_point)))
      refuse(CUDA_ERROR_NOT_PERMITTED,
             "a stream's host function may not call CUDA, nor may a user object's destructor");
    const ordering::ApiCall call(entry_point);
    const std::lock_guard lock(device_lock());
    if (Capture::is_any_active() && is_forbidden_in_capture(base_name(entry_point))) Capture::refuse_unsafe_call();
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

std::vector<size_t> runs_of_batch(size_t item_count, const size_t* first_indices, size_t run_count) {
  require(first_indices && run_count > 0 && first_indices[0] == 0);
  std::vector<size_t> runs;
  for (size_t run = 0; run < run_count; ++run) {
    const size_t end = run + 1 < run_count ? first_indices[run + 1] : item_count;
    require(end > runs.size() && end <= item_count);
    runs.resize(end, run);
  }
  return runs;
}

namespace {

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

// No profiler is ever attached, and then these do nothing on a GPU either.
CUresult cuProfilerStart() {
  return call([] { Context::current(); });
}
CUresult cuProfilerStop() {
  return call([] { Context::current(); });
}
