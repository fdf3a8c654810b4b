#include "arguments.hpp"

#include "support/error.hpp"
#include "work.hpp"

namespace softwarp::blas {
namespace {

bool is_on_device(CUdeviceptr address) {
  CUdeviceptr mapped = 0;
  return cuPointerGetAttribute(&mapped, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address) == CUDA_SUCCESS;
}

}  // namespace

CBLAS_TRANSPOSE to_cblas(cublasOperation_t operation, std::string_view argument) {
  require(operation == CUBLAS_OP_N || operation == CUBLAS_OP_T || operation == CUBLAS_OP_C, argument);
  return operation == CUBLAS_OP_N ? CblasNoTrans : operation == CUBLAS_OP_T ? CblasTrans : CblasConjTrans;
}

CBLAS_SIDE to_cblas(cublasSideMode_t side) {
  require(side == CUBLAS_SIDE_LEFT || side == CUBLAS_SIDE_RIGHT, "side");
  return side == CUBLAS_SIDE_LEFT ? CblasLeft : CblasRight;
}

CBLAS_UPLO to_cblas(cublasFillMode_t fill) {
  require(fill == CUBLAS_FILL_MODE_LOWER || fill == CUBLAS_FILL_MODE_UPPER, "uplo");
  return fill == CUBLAS_FILL_MODE_LOWER ? CblasLower : CblasUpper;
}

CBLAS_DIAG to_cblas(cublasDiagType_t diagonal) {
  require(diagonal == CUBLAS_DIAG_UNIT || diagonal == CUBLAS_DIAG_NON_UNIT, "diag");
  return diagonal == CUBLAS_DIAG_UNIT ? CblasUnit : CblasNonUnit;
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

}  // namespace softwarp::blas
