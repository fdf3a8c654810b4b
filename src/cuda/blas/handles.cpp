// Handles and their modes.
#include <cstdint>
#include <memory>
#include <mutex>
#include <set>

#include "api.hpp"
#include "openblas.hpp"

using namespace softwarp::blas;

namespace {

template <auto field, typename T>
void get(const Handle& handle, T* value) {
  require(value != nullptr, "the result");
  *value = handle.*field;
}

template <auto field, int most, typename T>
void set(Handle& handle, T value) {
  require(value >= 0 && value <= most, "the mode");
  handle.*field = value;
}

void set_stream(Handle& handle, cudaStream_t stream) { handle.stream = stream; }

// No routine here needs a workspace.
void set_workspace(Handle&, void* workspace, size_t) {
  require(reinterpret_cast<uintptr_t>(workspace) % 256 == 0, "workspace");
}

struct LiveHandles {
  std::mutex mutex;
  std::set<const Handle*> handles;
};

// Never destroyed: programs destroy handles while the process exits.
LiveHandles& live() {
  static auto* const instance = new LiveHandles;
  return *instance;
}

bool withdraw(const Handle* handle) {
  const std::scoped_lock lock(live().mutex);
  return live().handles.erase(handle) != 0;
}

}  // namespace

bool softwarp::blas::is_live(const Handle* handle) {
  const std::scoped_lock lock(live().mutex);
  return live().handles.contains(handle);
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return enter(__func__, [&] {
    require(handle != nullptr, "handle");
    auto created = std::make_unique<Handle>(initialize_context());
    CBLAS(float, gemm);  // so that a missing OpenBLAS is told here
    const std::scoped_lock lock(live().mutex);
    live().handles.insert(created.get());
    *handle = created.release();
  });
}

// cuBLAS promises to wait for the device. A fault is for the next call of the runtime to tell.
cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  if (!withdraw(handle)) return CUBLAS_STATUS_NOT_INITIALIZED;
  cuCtxSynchronize_v2(handle->context);
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

constexpr int kAllMathModes = 2 * CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION - 1;

ROUTINE(cublasGetStream_v2, 2, get<&Handle::stream>)
ROUTINE(cublasSetStream_v2, 2, set_stream)
ROUTINE(cublasGetPointerMode_v2, 2, get<&Handle::pointer_mode>)
ROUTINE(cublasSetPointerMode_v2, 2, set<&Handle::pointer_mode, CUBLAS_POINTER_MODE_DEVICE>)
ROUTINE(cublasGetAtomicsMode, 2, get<&Handle::atomics_mode>)
ROUTINE(cublasSetAtomicsMode, 2, set<&Handle::atomics_mode, CUBLAS_ATOMICS_ALLOWED>)
ROUTINE(cublasGetMathMode, 2, get<&Handle::math_mode>)
ROUTINE(cublasSetMathMode, 2, set<&Handle::math_mode, kAllMathModes>)
ROUTINE(cublasGetSmCountTarget, 2, get<&Handle::sm_count_target>)
ROUTINE(cublasSetSmCountTarget, 2, set<&Handle::sm_count_target, INT32_MAX>)
ROUTINE(cublasSetWorkspace_v2, 3, set_workspace)
