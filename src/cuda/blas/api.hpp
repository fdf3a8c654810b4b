// What every routine shares: the handle, refusals, and the way in.
#pragma once

#include <cublas_v2.h>
#include <cuda.h>

#include <bit>
#include <complex>
#include <string>
#include <string_view>
#include <type_traits>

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

// Whether cublasCreate made `handle` and cublasDestroy has not had it.
bool is_live(const Handle* handle);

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

// Routines see cuBLAS's complex types as the standard ones, which have the same layout.
template <typename T>
struct Standard : std::type_identity<T> {};
template <>
struct Standard<cuComplex> : std::type_identity<std::complex<float>> {};
template <>
struct Standard<cuDoubleComplex> : std::type_identity<std::complex<double>> {};
template <typename T>
struct Standard<const T> : std::type_identity<const typename Standard<T>::type> {};
template <typename T>
struct Standard<T*> : std::type_identity<typename Standard<T>::type*> {};

template <typename Body, typename... Args>
cublasStatus_t enter_with_handle(const char* routine, Body body, Handle* handle, Args... args) noexcept {
  if (!is_live(handle)) return CUBLAS_STATUS_NOT_INITIALIZED;
  return enter(routine, [&] {
    initialize_context(handle->context);
    body(*handle, std::bit_cast<typename Standard<Args>::type>(args)...);
  });
}

}  // namespace softwarp::blas

// Defines a routine that takes a handle, by a function or template that takes a reference to it.
#define ROUTINE(name, count, ...)                                                        \
  cublasStatus_t name(EACH_##count(PARAMETER, name)) {                                   \
    const auto body = [](auto&&... args) { __VA_ARGS__(args...); };                      \
    return softwarp::blas::enter_with_handle(#name, body, EACH_##count(ARGUMENT, name)); \
  }

// These define it for single and double precision.
#define REAL_ROUTINES(name, count, function) \
  ROUTINE(cublasS##name, count, function)    \
  ROUTINE(cublasD##name, count, function)
#define COMPLEX_ROUTINES(name, count, function) \
  ROUTINE(cublasC##name, count, function)       \
  ROUTINE(cublasZ##name, count, function)
#define ROUTINES(name, count, function) \
  REAL_ROUTINES(name, count, function)  \
  COMPLEX_ROUTINES(name, count, function)
