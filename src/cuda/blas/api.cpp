#include "api.hpp"

#include <unistd.h>

#include <atomic>
#include <memory>

#include "elements.hpp"
#include "support/error.hpp"

namespace softwarp::blas {
namespace {

using Work = std::function<void()>;

// A program may exit with work pending, and OpenBLAS then frees its buffers.
std::atomic<int> running = 0;
std::atomic<bool> exited = false;

[[gnu::destructor]] void stop_working() {
  exited = true;
  int devices = 0;  // a forked child, in which nothing runs, is refused by the driver
  while (running > 0 && cuDeviceGetCount(&devices) == CUDA_SUCCESS) usleep(1000);
}

// Nobody is left to give a status to, so a failure can only be told.
void perform(void* work) {
  ++running;
  if (!exited) enter("cuBLAS", *static_cast<Work*>(work));
  --running;
}

void discard(void* work) { delete static_cast<Work*>(work); }

void perform_once(CUstream, CUresult status, void* work) {
  if (status == CUDA_SUCCESS) perform(work);
  discard(work);
}

CUgraph capturing_graph(CUstream stream) {
  CUstreamCaptureStatus status{};
  CUgraph graph = nullptr;
  check(cuStreamGetCaptureInfo(stream, &status, nullptr, &graph, nullptr, nullptr, nullptr));
  return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? graph : nullptr;
}

bool is_on_device(CUdeviceptr address) {
  CUdeviceptr mapped = 0;
  return cuPointerGetAttribute(&mapped, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address) == CUDA_SUCCESS;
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

void require_on_device(const Handle& handle, const void* start, size_t bytes, std::string_view argument) {
  require(start != nullptr, argument);
  const auto address = reinterpret_cast<CUdeviceptr>(start);
  if (is_on_device(address) && is_on_device(address + bytes - 1)) return;
  if (capturing_graph(handle.stream) != nullptr) return;  // the graph may allocate it
  throw Refusal{
      CUBLAS_STATUS_EXECUTION_FAILED,
      fmt::format("{} ({} bytes at {}) is not all in memory that the device can reach", argument, bytes, start)};
}

bool transposes(cublasOperation_t operation, std::string_view argument) {
  require(operation == CUBLAS_OP_N || operation == CUBLAS_OP_T || operation == CUBLAS_OP_C, argument);
  return operation != CUBLAS_OP_N;
}

void enqueue(const Handle& handle, Work work) {
  CUgraph graph = capturing_graph(handle.stream);
  auto owned = std::make_unique<Work>(std::move(work));
  if (graph == nullptr) {
    check(cuStreamAddCallback(handle.stream, perform_once, owned.get(), 0));
    static_cast<void>(owned.release());
    return;
  }
  CUuserObject owner = nullptr;
  check(cuUserObjectCreate(&owner, owned.get(), discard, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  Work* kept = owned.release();
  check(cuGraphRetainUserObject(graph, owner, 1, CU_GRAPH_USER_OBJECT_MOVE));
  check(cuLaunchHostFunc(handle.stream, perform, kept));
}

Scalar::Scalar(const Handle& handle, const void* pointer, cudaDataType type, std::string_view argument) : type_(type) {
  require(pointer != nullptr, argument);
  if (handle.pointer_mode == CUBLAS_POINTER_MODE_DEVICE) {
    require_on_device(handle, pointer, element_bytes(type), argument);
    on_device_ = pointer;
  } else {
    widen(type, pointer, 1, &value_);
  }
}

double Scalar::get() const {
  double value = value_;
  if (on_device_ != nullptr) widen(type_, on_device_, 1, &value);
  return value;
}

CUcontext initialize_context(CUcontext fallback) {
  CUcontext context = nullptr;
  CUdevice device = 0;
  check(cuInit(0), CUBLAS_STATUS_NOT_INITIALIZED);
  check(cuCtxGetCurrent(&context), CUBLAS_STATUS_NOT_INITIALIZED);
  if (cuCtxGetDevice(&device) == CUDA_SUCCESS) return context;
  if (fallback == nullptr) check(cuDevicePrimaryCtxRetain(&fallback, 0), CUBLAS_STATUS_NOT_INITIALIZED);
  check(cuCtxSetCurrent(fallback), CUBLAS_STATUS_NOT_INITIALIZED);
  return fallback;
}

}  // namespace softwarp::blas
