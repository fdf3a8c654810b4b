// Handles, their modes, and the library's version.
#include "api.hpp"
#include "statuses.hpp"

using namespace softwarp::blas;

const Statuses softwarp::shim::kStatuses = kBlasStatuses;

namespace {

void create_handle(cublasHandle_t* handle) {
  initialize_context();
  // cuBLAS allocates memory here, which a capture forbids just as it does this call.
  if (cuMemFree(0) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) {
    refuse(CUBLAS_STATUS_NOT_INITIALIZED, "a handle cannot be created while a stream is being captured");
  }
  require_openblas();
  create(handle);
}

// cuBLAS promises to wait for the device. A fault is for the next call of the runtime to tell.
void destroy_handle(const cublasContext& handle) {
  cuCtxSynchronize_v2(handle.context);
  destroy(handle);
}

// No routine here needs a workspace.
void set_workspace(const Handle& handle, void* workspace, size_t bytes) {
  require(reinterpret_cast<uintptr_t>(workspace) % 256 == 0, "workspace");
  initialize_context(handle.context);
  require(!workspace || bytes == 0 || is_reachable(workspace) || is_capturing(handle.stream), "workspace");
}

void set_sm_count_target(cublasContext& handle, int count) {
  constexpr int kMostOnAnyGpu = 256;  // programs name counts that suit a GPU, which has more than this device
  require(count >= 0 && count <= kMostOnAnyGpu, "smCountTarget");
  handle.sm_count_target = count;
}

constexpr int kAllMathModes = 2 * CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION - 1;

}  // namespace

ENTRY(cublasCreate_v2, create_handle)
ENTRY(cublasDestroy_v2, destroy_handle)
ENTRY(cublasGetStream_v2, get_field<&Handle::stream>)
ENTRY(cublasSetStream_v2, set_stream)
ENTRY(cublasGetPointerMode_v2, get_field<&Handle::has_scalars_on_device>)
ENTRY(cublasSetPointerMode_v2, set_field<&Handle::has_scalars_on_device, CUBLAS_POINTER_MODE_DEVICE>)
ENTRY(cublasGetAtomicsMode, get_field<&cublasContext::atomics_mode>)
ENTRY(cublasSetAtomicsMode, set_field<&cublasContext::atomics_mode, CUBLAS_ATOMICS_ALLOWED>)
ENTRY(cublasGetMathMode, get_field<&cublasContext::math_mode>)
ENTRY(cublasSetMathMode, set_field<&cublasContext::math_mode, kAllMathModes>)
ENTRY(cublasGetSmCountTarget, get_field<&cublasContext::sm_count_target>)
ENTRY(cublasSetSmCountTarget, set_sm_count_target)
ENTRY(cublasSetWorkspace_v2, set_workspace)
ENTRY(cublasGetProperty, get_property)

const char* cublasGetStatusName(cublasStatus_t status) { return text_of(status).name; }
const char* cublasGetStatusString(cublasStatus_t status) { return text_of(status).description; }
size_t cublasGetCudartVersion() { return cudart_version(); }

// The handle may be null.
cublasStatus_t cublasGetVersion_v2(cublasHandle_t, int* result) {
  if (result == nullptr) return CUBLAS_STATUS_INVALID_VALUE;
  *result = version();
  return CUBLAS_STATUS_SUCCESS;
}
