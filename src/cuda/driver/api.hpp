// What every entry point goes through.
#pragma once

#include <cuda.h>

#include <string_view>
#include <type_traits>
#include <vector>

#include "device/context.hpp"
#include "device/status.hpp"
#include "device/work/stream.hpp"

// cudaProfiler.h is not in every set of headers.
#pragma GCC visibility push(default)
extern "C" CUresult cuProfilerInitialize(const char*, const char*, int);
extern "C" CUresult cuProfilerStart();
extern "C" CUresult cuProfilerStop();
#pragma GCC visibility pop

namespace softwarp::driver {

using namespace device;

// Reports an error, if it has a message, and gives its code.
CUresult refusal(const std::exception& error, const char* entry_point);
CUresult call_locked(CUresult (*invoke)(const void*), const void* body, const char* entry_point);

// Runs the body of an entry point with the device's lock. The body throws its errors, and may return a CUresult.
template <typename Body>
CUresult call(const Body& body, const char* entry_point = __builtin_FUNCTION()) {
  const auto invoke = [](const void* erased) {
    if constexpr (std::is_same_v<decltype(body()), CUresult>) {
      return (*static_cast<const Body*>(erased))();
    } else {
      (*static_cast<const Body*>(erased))();
      return CUDA_SUCCESS;
    }
  };
  return call_locked(invoke, &body, entry_point);
}

// The same for an entry point that gives one value, which the body returns.
template <typename T, typename Body>
CUresult answer(T* result, const Body& body, const char* entry_point = __builtin_FUNCTION()) {
  return call(
      [&] {
        require(result != nullptr);
        *result = body();
      },
      entry_point);
}

// For results that the client may not want.
template <typename T>
void store_if_wanted(T* result, const std::type_identity_t<T>& value) {
  if (result) *result = value;
}

// As much as fits, with a NUL. Returns the length that was stored.
size_t store_text(char* buffer, size_t capacity, std::string_view text);

inline CUresult readiness(bool is_ready) { return is_ready ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY; }

inline CUfunc_cache check_cache_config(CUfunc_cache config) {
  require(config >= CU_FUNC_CACHE_PREFER_NONE && config <= CU_FUNC_CACHE_PREFER_EQUAL);
  return config;
}

// Banks have had a fixed size since Maxwell, so there is nothing to keep.
inline void check_shared_config(CUsharedconfig config) {
  require(config >= 0 && config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
}

// A batch's items come in runs, each from its first index up to the next one's. Gives the run of each item.
std::vector<size_t> runs_of_batch(size_t item_count, const size_t* first_indices, size_t run_count);

// Null stands for the current context.
inline std::shared_ptr<Context> context_or_current(CUcontext handle) {
  return handle ? Context::get(handle) : Context::current_even_if_failed();
}

}  // namespace softwarp::driver
