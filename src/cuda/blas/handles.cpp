// Handles and their modes, and the helpers that copy vectors and matrices.
#include <optional>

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

cublasStatus_t copy_matrix(const char* routine, int rows, int columns, int element_bytes, const void* from, int from_ld,
                           void* to, int to_ld, std::optional<cudaStream_t> stream = {}) {
  return enter(routine, [&] {
    require(rows >= 0 && columns >= 0, "a dimension");
    require(element_bytes > 0, "elemSize");
    require(from_ld > 0 && to_ld > 0, "a stride");
    if (rows == 0 || columns == 0) return;
    initialize_context();
    const size_t element = element_bytes;
    const CUDA_MEMCPY2D copy{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                             .srcDevice = reinterpret_cast<CUdeviceptr>(from),
                             .srcPitch = from_ld * element,
                             .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                             .dstDevice = reinterpret_cast<CUdeviceptr>(to),
                             .dstPitch = to_ld * element,
                             .WidthInBytes = rows * element,
                             .Height = static_cast<size_t>(columns)};
    check(stream ? cuMemcpy2DAsync(&copy, *stream) : cuMemcpy2DUnaligned(&copy), CUBLAS_STATUS_MAPPING_ERROR);
  });
}

template <typename... Args>
cublasStatus_t copy_vector(const char* routine, Args... args) {
  return copy_matrix(routine, 1, args...);
}

}  // namespace

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return enter(__func__, [&] {
    require(handle != nullptr, "handle");
    CUcontext context = initialize_context();
    CBLAS(float, gemm);
    *handle = new Handle{context};
  });
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

constexpr int kAllMathModes = 2 * CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION - 1;

ROUTINE(cublasGetStream_v2, 2, get<&Handle::stream>)
ROUTINE(cublasSetStream_v2, 2, set_stream)
ROUTINE(cublasGetPointerMode_v2, 2, get<&Handle::pointer_mode>)
ROUTINE(cublasSetPointerMode_v2, 2, (set<&Handle::pointer_mode, CUBLAS_POINTER_MODE_DEVICE>))
ROUTINE(cublasGetAtomicsMode, 2, get<&Handle::atomics_mode>)
ROUTINE(cublasSetAtomicsMode, 2, (set<&Handle::atomics_mode, CUBLAS_ATOMICS_ALLOWED>))
ROUTINE(cublasGetMathMode, 2, get<&Handle::math_mode>)
ROUTINE(cublasSetMathMode, 2, (set<&Handle::math_mode, kAllMathModes>))
ROUTINE(cublasGetSmCountTarget, 2, get<&Handle::sm_count_target>)
ROUTINE(cublasSetSmCountTarget, 2, (set<&Handle::sm_count_target, INT32_MAX>))
ROUTINE(cublasSetWorkspace_v2, 3, set_workspace)

#define COPY(name, count, function) \
  cublasStatus_t name(EACH_##count(PARAMETER, name)) { return function(#name, EACH_##count(ARGUMENT, name)); }

COPY(cublasSetVector, 6, copy_vector)
COPY(cublasGetVector, 6, copy_vector)
COPY(cublasSetVectorAsync, 7, copy_vector)
COPY(cublasGetVectorAsync, 7, copy_vector)
COPY(cublasSetMatrix, 7, copy_matrix)
COPY(cublasGetMatrix, 7, copy_matrix)
COPY(cublasSetMatrixAsync, 8, copy_matrix)
COPY(cublasGetMatrixAsync, 8, copy_matrix)
