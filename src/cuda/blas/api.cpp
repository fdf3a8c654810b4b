#include "api.hpp"

#include "support/error.hpp"

namespace softwarp::blas {
namespace {

// A primary context that was reset stays current, and its handle is then all that tells the thread's device.
CUcontext retain_primary(CUcontext was_current) {
  int devices = 0;
  CUcontext primary = nullptr;
  if (was_current != nullptr) check(cuDeviceGetCount(&devices), CUBLAS_STATUS_NOT_INITIALIZED);
  for (int device = 1; device < devices; ++device) {
    check(cuDevicePrimaryCtxRetain(&primary, device), CUBLAS_STATUS_NOT_INITIALIZED);
    if (primary == was_current) return primary;
    check(cuDevicePrimaryCtxRelease(device), CUBLAS_STATUS_NOT_INITIALIZED);
  }
  check(cuDevicePrimaryCtxRetain(&primary, 0), CUBLAS_STATUS_NOT_INITIALIZED);
  return primary;
}

}  // namespace

void require(bool legal, std::string_view argument) {
  if (!legal) throw Refusal{CUBLAS_STATUS_INVALID_VALUE, fmt::format("{} has an illegal value", argument)};
}

void check(CUresult result, cublasStatus_t status) {
  if (result != CUDA_SUCCESS) throw Refusal{status};
}

cublasStatus_t status_of_exception(const char* routine) {
  try {
    throw;
  } catch (const Refusal& refusal) {
    if (!refusal.reason.empty()) report(fmt::format("{}: {}", routine, refusal.reason));
    return refusal.status;
  } catch (const std::bad_alloc&) {
    report("cuBLAS ran out of host memory");
    return CUBLAS_STATUS_ALLOC_FAILED;
  } catch (const std::exception& error) {
    report(fmt::format("{}: {}", routine, error.what()));
    return CUBLAS_STATUS_INTERNAL_ERROR;
  }
}

CUcontext initialize_context(CUcontext fallback) {
  CUcontext context = nullptr;
  CUdevice device = 0;
  check(cuInit(0), CUBLAS_STATUS_NOT_INITIALIZED);
  check(cuCtxGetCurrent(&context), CUBLAS_STATUS_NOT_INITIALIZED);
  if (cuCtxGetDevice(&device) == CUDA_SUCCESS) return context;
  if (fallback == nullptr) fallback = retain_primary(context);
  check(cuCtxSetCurrent(fallback), CUBLAS_STATUS_NOT_INITIALIZED);
  return fallback;
}

}  // namespace softwarp::blas
