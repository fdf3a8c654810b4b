// What every routine shares: the handle, the checks of arguments, and the way onto a stream.
#pragma once

#include <cublas_v2.h>
#include <cuda.h>

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>
#include <string_view>

#include "../signature.hpp"

struct cublasContext {
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;

  // These only permit less exact or faster methods, so they are kept to be read back.
  cublasAtomicsMode_t atomics_mode = CUBLAS_ATOMICS_NOT_ALLOWED;
  cublasMath_t math_mode = CUBLAS_DEFAULT_MATH;
  int sm_count_target = 0;
};

namespace softwarp::blas {

using Handle = cublasContext;

// Thrown by the checks below and caught by the entry point, which reports the reason, if any.
struct Refusal {
  cublasStatus_t status;
  std::string reason;
};

void require(bool legal, std::string_view argument);
void check(CUresult result, cublasStatus_t status = CUBLAS_STATUS_EXECUTION_FAILED);
cublasStatus_t status_of_exception(const char* routine);

// Refuses memory that a GPU's kernel could not reach, and that would otherwise work here or crash the process.
void require_on_device(const Handle& handle, const void* start, size_t bytes, std::string_view argument);

template <typename T>
void require_vector(const Handle& handle, const T* x, int n, int increment, std::string_view argument) {
  require_on_device(handle, x, ((n - 1) * std::abs(int64_t{increment}) + 1) * sizeof(T), argument);
}

inline size_t matrix_elements(int rows, int columns, int ld) { return (columns - size_t{1}) * ld + rows; }

template <typename T>
void require_matrix(const Handle& handle, const T* a, int rows, int columns, int ld, std::string_view argument) {
  require_on_device(handle, a, matrix_elements(rows, columns, ld) * sizeof(T), argument);
}

// Whether `operation` transposes a real matrix.
bool transposes(cublasOperation_t operation, std::string_view argument);

// Runs `work` in the order of the handle's stream, or makes it a node of the graph that the stream is capturing.
void enqueue(const Handle& handle, std::function<void()> work);

// A scalar argument: read at the call if it is on the host, and when the work runs if it is on the device.
class Scalar {
 public:
  Scalar(const Handle& handle, const void* pointer, cudaDataType type, std::string_view argument);
  Scalar(const Handle& handle, const float* pointer, std::string_view argument)
      : Scalar(handle, pointer, CUDA_R_32F, argument) {}
  Scalar(const Handle& handle, const double* pointer, std::string_view argument)
      : Scalar(handle, pointer, CUDA_R_64F, argument) {}

  double get() const;
  bool known_to_be_zero() const { return on_device_ == nullptr && value_ == 0; }

 private:
  const void* on_device_ = nullptr;
  cudaDataType type_;
  double value_ = 0;
};

// Makes sure that some context is current, and returns it.
CUcontext initialize_context(CUcontext fallback = nullptr);

template <typename Body>
cublasStatus_t enter(const char* routine, const Body& body) noexcept {
  try {
    body();
    return CUBLAS_STATUS_SUCCESS;
  } catch (...) {
    return status_of_exception(routine);
  }
}

template <typename Body, typename... Args>
cublasStatus_t enter_with_handle(const char* routine, Body body, Handle* handle, Args... args) noexcept {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  return enter(routine, [&] {
    initialize_context(handle->context);
    body(*handle, args...);
  });
}

}  // namespace softwarp::blas

// Defines a routine that takes a handle, by a function or template that takes a reference to it.
#define ROUTINE(name, count, function)                                                   \
  cublasStatus_t name(EACH_##count(PARAMETER, name)) {                                   \
    const auto body = [](auto&... args) { function(args...); };                          \
    return softwarp::blas::enter_with_handle(#name, body, EACH_##count(ARGUMENT, name)); \
  }

// Defines it for single and double precision.
#define REAL_ROUTINE(name, count, function) \
  ROUTINE(cublasS##name, count, function)   \
  ROUTINE(cublasD##name, count, function)
