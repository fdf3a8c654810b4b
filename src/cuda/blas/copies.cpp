// The helpers that copy vectors and matrices.
#include <optional>

#include "api.hpp"

using namespace softwarp::blas;

namespace {

enum Direction : uint8_t { kToDevice, kToHost };

template <Direction direction>
void copy_matrix(int rows, int columns, int element_bytes, const void* from, int from_ld, void* to, int to_ld,
                 std::optional<cudaStream_t> stream = {}) {
  require_shape(rows, columns);
  require(element_bytes > 0, "elemSize");
  require(from_ld > 0 && to_ld > 0, "a stride");
  if (rows == 0 || columns == 0) return;
  initialize_context();
  if (!is_reachable(direction == kToDevice ? to : from) && !(stream && is_capturing(*stream))) {
    refuse(CUBLAS_STATUS_MAPPING_ERROR, "the operand that should be on the device is not");
  }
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
}

template <Direction direction>
void copy_vector(int n, int element_bytes, const void* from, int from_increment, void* to, int to_increment,
                 std::optional<cudaStream_t> stream = {}) {
  copy_matrix<direction>(1, n, element_bytes, from, from_increment, to, to_increment, stream);
}

}  // namespace

ROUTINE(cublasSetVector, copy_vector<kToDevice>)
ROUTINE(cublasGetVector, copy_vector<kToHost>)
ROUTINE(cublasSetVectorAsync, copy_vector<kToDevice>)
ROUTINE(cublasGetVectorAsync, copy_vector<kToHost>)
ROUTINE(cublasSetMatrix, copy_matrix<kToDevice>)
ROUTINE(cublasGetMatrix, copy_matrix<kToHost>)
ROUTINE(cublasSetMatrixAsync, copy_matrix<kToDevice>)
ROUTINE(cublasGetMatrixAsync, copy_matrix<kToHost>)
