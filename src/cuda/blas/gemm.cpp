// The GEMM family. Every call becomes one batch of products; narrow types are widened for OpenBLAS.
#include <algorithm>
#include <vector>

#include "arguments.hpp"
#include "openblas.hpp"
#include "support/error.hpp"
#include "work.hpp"

using namespace softwarp::blas;

namespace {

using Operation = cublasOperation_t;

// The matrices of one side of a batch.
struct Operand {
  const void* pointer;
  cudaDataType type;
  int ld;
  long long stride = 0;
  bool indirect = false;  // `pointer` leads to an array of pointers on the device
  int rows = 0;
  int columns = 0;

  Series<std::byte> matrices() const {
    if (indirect) return static_cast<std::byte* const*>(pointer);
    return {static_cast<std::byte*>(const_cast<void*>(pointer)), stride * static_cast<int64_t>(element_bytes(type))};
  }

  std::byte* column(int matrix, size_t index) const { return matrices()[matrix] + index * ld * element_bytes(type); }

  void set_shape(int height, int width, CBLAS_TRANSPOSE operation, std::string_view ld_name) {
    rows = operation == CblasNoTrans ? height : width;
    columns = operation == CblasNoTrans ? width : height;
    require_leading(ld, rows, ld_name);
  }

  void require_reachable(const Handle& handle, int count, std::string_view name) const {
    matrices().require_reachable(handle, count, matrix_span(rows, columns, ld) * element_bytes(type), name);
  }
};

// An operand's matrix as elements of type T: in place if it has that type, and otherwise a copy.
template <typename T>
class Widened {
 public:
  explicit Widened(const Operand& operand) : operand_(operand), in_place_(operand.type == kTypeOf<T>) {}

  int ld() const { return in_place_ ? operand_.ld : std::max(operand_.rows, 1); }

  T* load(int matrix, bool wanted) {
    if (in_place_) return reinterpret_cast<T*>(operand_.column(matrix, 0));
    const size_t rows = operand_.rows;
    copy_.resize(rows * operand_.columns);
    for (int j = 0; wanted && j < operand_.columns; ++j) {
      widen(operand_.type, operand_.column(matrix, j), rows, copy_.data() + j * rows);
    }
    return copy_.data();
  }

  void store(int matrix) const {
    const size_t rows = operand_.rows;
    for (int j = 0; !in_place_ && j < operand_.columns; ++j) {
      narrow(operand_.type, copy_.data() + j * rows, rows, operand_.column(matrix, j));
    }
  }

 private:
  const Operand& operand_;
  bool in_place_;
  std::vector<T> copy_;
};

struct Batch {
  CBLAS_TRANSPOSE a_operation;
  CBLAS_TRANSPOSE b_operation;
  int k;
  Operand a;
  Operand b;
  Operand c;
  int count;

  template <typename T>
  void multiply(T alpha, T beta) const {
    Widened<T> left(a);
    Widened<T> right(b);
    Widened<T> result(c);
    const int depth = alpha == T{} ? 0 : k;
    for (int i = 0; i < count; ++i) {
      CBLAS(T, gemm)(CblasColMajor, a_operation, b_operation, c.rows, c.columns, depth, pass(alpha),
                     depth == 0 ? nullptr : left.load(i, true), left.ld(), depth == 0 ? nullptr : right.load(i, true),
                     right.ld(), pass(beta), result.load(i, beta != T{}), result.ld());
      result.store(i);
    }
  }

  // T is the type to calculate in.
  template <typename T>
  void start(const Handle& handle, const void* alpha_pointer, const void* beta_pointer, cudaDataType scalar) const {
    const Scalar<T> alpha(handle, alpha_pointer, scalar, "alpha");
    const Scalar<T> beta(handle, beta_pointer, scalar, "beta");
    if (k > 0 && !alpha.known_to_be_zero()) {
      a.require_reachable(handle, count, "A");
      b.require_reachable(handle, count, "B");
    }
    c.require_reachable(handle, count, "C");
    enqueue(handle, [*this, alpha, beta] { multiply(alpha.get(), beta.get()); });
  }
};

// The type of alpha and beta. The modes that allow less precision get the full one.
cudaDataType scalar_type(cublasComputeType_t compute, cudaDataType result) {
  switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC: return CUDA_R_16F;
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
    case CUBLAS_COMPUTE_32F_EMULATED_16BFX9: return result == CUDA_C_32F ? CUDA_C_32F : CUDA_R_32F;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC: return result == CUDA_C_64F ? CUDA_C_64F : CUDA_R_64F;
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC: return CUDA_R_32I;
    default: return static_cast<cudaDataType>(compute);  // C programs written before CUDA 11 pass the type itself
  }
}

constexpr struct {
  cudaDataType scalar, input, output;
} kCombinations[] = {
    {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F},   {CUDA_R_32F, CUDA_R_16F, CUDA_R_16F},  {CUDA_R_32F, CUDA_R_16F, CUDA_R_32F},
    {CUDA_R_32F, CUDA_R_16BF, CUDA_R_16BF}, {CUDA_R_32F, CUDA_R_16BF, CUDA_R_32F}, {CUDA_R_32F, CUDA_R_8I, CUDA_R_32F},
    {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},   {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F},  {CUDA_R_32I, CUDA_R_8I, CUDA_R_32I},
    {CUDA_C_32F, CUDA_C_32F, CUDA_C_32F},   {CUDA_C_64F, CUDA_C_64F, CUDA_C_64F},
};

void require_supported(cudaDataType scalar, const Operand& a, const Operand& b, const Operand& c) {
  const auto matches = [&](const auto& row) {
    return row.scalar == scalar && row.input == a.type && row.input == b.type && row.output == c.type;
  };
  if (std::none_of(std::begin(kCombinations), std::end(kCombinations), matches)) {
    throw Refusal{CUBLAS_STATUS_NOT_SUPPORTED,
                  fmt::format("data types {}, {} and {} with scalars of type {} are not supported", +a.type, +b.type,
                              +c.type, +scalar)};
  }
  if (scalar == CUDA_R_32I && (a.ld % 4 != 0 || b.ld % 4 != 0)) {
    throw Refusal{CUBLAS_STATUS_NOT_SUPPORTED, "for an integer product, lda and ldb must be multiples of 4"};
  }
}

void gemm(const Handle& handle, Operation a_operation, Operation b_operation, int m, int n, int k, const void* alpha,
          const void* beta, cudaDataType scalar, Operand a, Operand b, Operand c, int count) {
  Batch batch{to_cblas(a_operation, "transa"), to_cblas(b_operation, "transb"), k, a, b, c, count};
  require(m >= 0 && n >= 0 && k >= 0, "a dimension");
  require(count >= 0, "batchCount");
  batch.a.set_shape(m, k, batch.a_operation, "lda");
  batch.b.set_shape(k, n, batch.b_operation, "ldb");
  batch.c.set_shape(m, n, CblasNoTrans, "ldc");
  if (m == 0 || n == 0 || count == 0) return;
  require_supported(scalar, a, b, c);
  switch (scalar) {
    case CUDA_R_32I:  // doubles hold every sum of products of int8 exactly
    case CUDA_R_64F: return batch.start<double>(handle, alpha, beta, scalar);
    case CUDA_C_32F: return batch.start<std::complex<float>>(handle, alpha, beta, scalar);
    case CUDA_C_64F: return batch.start<std::complex<double>>(handle, alpha, beta, scalar);
    default: return batch.start<float>(handle, alpha, beta, scalar);
  }
}

// Matrix is T for one product and a pointer to T for a batch.
template <typename T, typename Matrix, typename Result>
void typed_gemm(const Handle& handle, Operation a_operation, Operation b_operation, int m, int n, int k, const T* alpha,
                Matrix* a, int lda, Matrix* b, int ldb, const T* beta, Result* c, int ldc, int count = 1) {
  constexpr cudaDataType type = kTypeOf<T>;
  constexpr bool indirect = std::is_pointer_v<Matrix>;
  gemm(handle, a_operation, b_operation, m, n, k, alpha, beta, type, {a, type, lda, 0, indirect},
       {b, type, ldb, 0, indirect}, {c, type, ldc, 0, indirect}, count);
}

template <typename T>
void strided_gemm(const Handle& handle, Operation a_operation, Operation b_operation, int m, int n, int k,
                  const T* alpha, const T* a, int lda, long long a_stride, const T* b, int ldb, long long b_stride,
                  const T* beta, T* c, int ldc, long long c_stride, int count) {
  constexpr cudaDataType type = kTypeOf<T>;
  gemm(handle, a_operation, b_operation, m, n, k, alpha, beta, type, {a, type, lda, a_stride}, {b, type, ldb, b_stride},
       {c, type, ldc, c_stride}, count);
}

void sgemm_ex(const Handle& handle, Operation a_operation, Operation b_operation, int m, int n, int k,
              const float* alpha, const void* a, cudaDataType a_type, int lda, const void* b, cudaDataType b_type,
              int ldb, const float* beta, void* c, cudaDataType c_type, int ldc) {
  gemm(handle, a_operation, b_operation, m, n, k, alpha, beta, CUDA_R_32F, {a, a_type, lda}, {b, b_type, ldb},
       {c, c_type, ldc}, 1);
}

}  // namespace

ROUTINES(gemm_v2, 14, typed_gemm)
ROUTINES(gemmBatched, 15, typed_gemm)
ROUTINES(gemmStridedBatched, 18, strided_gemm)
COMPLEX_ROUTINES(gemm3m, 14, typed_gemm)
ROUTINE(cublasHgemm, 14, typed_gemm)
ROUTINE(cublasHgemmBatched, 15, typed_gemm)
ROUTINE(cublasHgemmStridedBatched, 18, strided_gemm)
ROUTINE(cublasSgemmEx, 17, sgemm_ex)

cublasStatus_t cublasGemmEx(cublasHandle_t handle, Operation a_operation, Operation b_operation, int m, int n, int k,
                            const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t) {
  return enter_with_handle(__func__, gemm, handle, a_operation, b_operation, m, n, k, alpha, beta,
                           scalar_type(compute, c_type), Operand{a, a_type, lda}, Operand{b, b_type, ldb},
                           Operand{c, c_type, ldc}, 1);
}

cublasStatus_t cublasGemmBatchedEx(cublasHandle_t handle, Operation a_operation, Operation b_operation, int m, int n,
                                   int k, const void* alpha, const void* const a[], cudaDataType a_type, int lda,
                                   const void* const b[], cudaDataType b_type, int ldb, const void* beta,
                                   void* const c[], cudaDataType c_type, int ldc, int count,
                                   cublasComputeType_t compute, cublasGemmAlgo_t) {
  return enter_with_handle(__func__, gemm, handle, a_operation, b_operation, m, n, k, alpha, beta,
                           scalar_type(compute, c_type), Operand{a, a_type, lda, 0, true},
                           Operand{b, b_type, ldb, 0, true}, Operand{c, c_type, ldc, 0, true}, count);
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, Operation a_operation, Operation b_operation, int m,
                                          int n, int k, const void* alpha, const void* a, cudaDataType a_type, int lda,
                                          long long a_stride, const void* b, cudaDataType b_type, int ldb,
                                          long long b_stride, const void* beta, void* c, cudaDataType c_type, int ldc,
                                          long long c_stride, int count, cublasComputeType_t compute,
                                          cublasGemmAlgo_t) {
  return enter_with_handle(__func__, gemm, handle, a_operation, b_operation, m, n, k, alpha, beta,
                           scalar_type(compute, c_type), Operand{a, a_type, lda, a_stride},
                           Operand{b, b_type, ldb, b_stride}, Operand{c, c_type, ldc, c_stride}, count);
}
