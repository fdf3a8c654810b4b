// cuBLASXt's matrix product, whose operands may be anywhere. All devices are one processor, so it uses the current one.
#include <cublasXt.h>

#include <limits>

#include "api.hpp"

using namespace softwarp::blas;

struct cublasXtContext : Object {
  static void enter(const cublasXtContext* handle) { Object::enter(handle, CUBLAS_STATUS_NOT_INITIALIZED); }

  int block_size = 1024;
  cublasXtPinnedMemMode_t pinning = CUBLASXT_PINNING_DISABLED;
};

namespace {

// A dense copy of a matrix, on the device.
template <typename T>
class Staged {
 public:
  Staged(const T* matrix, size_t rows, size_t columns, size_t ld) : rows_(rows), columns_(columns), ld_(ld) {
    require(ld >= rows, "a leading dimension");
    check(cuMemAlloc(&address_, std::max<size_t>(rows * columns, 1) * sizeof(T)), CUBLAS_STATUS_ALLOC_FAILED);
    for (size_t j = 0; j < columns; ++j) {
      const CUresult result = cuMemcpy(column(j), CUdeviceptr(matrix + j * ld), rows * sizeof(T));
      if (result != CUDA_SUCCESS) cuMemFree(address_);
      check(result);
    }
  }
  Staged(const Staged&) = delete;
  ~Staged() { cuMemFree(address_); }

  T* data() const { return reinterpret_cast<T*>(address_); }
  int ld() const { return int(std::max<size_t>(rows_, 1)); }
  void copy_to(T* matrix) const {
    for (size_t j = 0; j < columns_; ++j) check(cuMemcpy(CUdeviceptr(matrix + j * ld_), column(j), rows_ * sizeof(T)));
  }

 private:
  CUdeviceptr column(size_t j) const { return address_ + j * rows_ * sizeof(T); }

  size_t rows_, columns_, ld_;
  CUdeviceptr address_ = 0;
};

template <typename Native, auto gemm>
void multiply(const cublasXtContext&, cublasOperation_t transa, cublasOperation_t transb, size_t m, size_t n, size_t k,
              const void* alpha, const void* a, size_t lda, const void* b, size_t ldb, const void* beta, void* c,
              size_t ldc) {
  if (std::max({m, n, k}) > size_t{std::numeric_limits<int>::max()}) unsupported("a size of 2^31 or more");
  initialize_context();
  const auto stage = [](const void* matrix, bool is_plain, size_t rows, size_t columns, size_t ld) {
    return Staged(static_cast<const Native*>(matrix), is_plain ? rows : columns, is_plain ? columns : rows, ld);
  };
  const Staged<Native> left = stage(a, transa == CUBLAS_OP_N, m, k, lda);
  const Staged<Native> right = stage(b, transb == CUBLAS_OP_N, k, n, ldb);
  const Staged<Native> result = stage(c, true, m, n, ldc);
  cublasHandle_t handle = nullptr;
  cublasStatus_t status = cublasCreate_v2(&handle);
  if (status != CUBLAS_STATUS_SUCCESS) refuse(status);
  status = gemm(handle, transa, transb, int(m), int(n), int(k), static_cast<const Native*>(alpha), left.data(),
                left.ld(), right.data(), right.ld(), static_cast<const Native*>(beta), result.data(), result.ld());
  cublasDestroy_v2(handle);
  if (status != CUBLAS_STATUS_SUCCESS) refuse(status);
  result.copy_to(static_cast<Native*>(c));
}

void select_devices(const cublasXtContext&, int count, const int* ordinals) {
  initialize_context();
  require(count > 0, "nbDevices");
  require_on_host(ordinals, "deviceId");
  for (int i = 0; i < count; ++i) {
    CUdevice device = 0;
    check(cuDeviceGet(&device, ordinals[i]), CUBLAS_STATUS_INVALID_VALUE);
  }
}

void set_block_size(cublasXtContext& handle, int size) {
  require(size > 0, "blockDim");
  handle.block_size = size;
}

}  // namespace

ENTRY(cublasXtCreate, create)
ENTRY(cublasXtDestroy, destroy)
ENTRY(cublasXtDeviceSelect, select_devices)
ENTRY(cublasXtSetBlockDim, set_block_size)
ENTRY(cublasXtGetBlockDim, get_field<&cublasXtContext::block_size>)
ENTRY(cublasXtSetPinningMemMode, set_field<&cublasXtContext::pinning, CUBLASXT_PINNING_ENABLED>)
ENTRY(cublasXtGetPinningMemMode, get_field<&cublasXtContext::pinning>)
ENTRY(cublasXtSgemm, multiply<float, cublasSgemm_v2>)
ENTRY(cublasXtDgemm, multiply<double, cublasDgemm_v2>)
ENTRY(cublasXtCgemm, multiply<cuComplex, cublasCgemm_v2>)
ENTRY(cublasXtZgemm, multiply<cuDoubleComplex, cublasZgemm_v2>)
