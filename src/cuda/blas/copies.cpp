// The helpers that copy vectors and matrices.
#include <optional>

#include "arguments.hpp"

using namespace softwarp::blas;

namespace {

cublasStatus_t copy_matrix(const char* routine, int rows, int columns, int element_bytes, const void* from, int from_ld,
                           void* to, int to_ld, std::optional<cudaStream_t> stream = {}) {
  return enter(routine, [&] {
    require_shape(rows, columns);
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
