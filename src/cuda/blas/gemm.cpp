// The GEMM family. Every call becomes one batch of products; narrow types are widened for OpenBLAS.
#include <algorithm>

#include "api.hpp"
#include "shim/product.hpp"
#include "support/error.hpp"

using namespace softwarp::blas;

namespace {

// The matrices of one side of a batch.
struct Operand {
  const void* pointer;
  cudaDataType type;
  int ld;
  long long stride = 0;
  bool is_list = false;

  Place place(int count) const { return {element_bytes(type), pointer, count, stride, is_list}; }
};

struct Precision {
  cudaDataType sums;  // and of alpha and beta
  bool allows_tf32 = false;
};

Precision precision_of(cublasComputeType_t compute, cudaDataType result,
                       cublasGemmAlgo_t algorithm = CUBLAS_GEMM_DEFAULT) {
  const bool is_plain = algorithm >= CUBLAS_GEMM_DEFAULT && algorithm <= CUBLAS_GEMM_ALGO23;
  const bool is_tensor = algorithm >= CUBLAS_GEMM_DEFAULT_TENSOR_OP && algorithm <= CUBLAS_GEMM_ALGO15_TENSOR_OP;
  require(is_plain || is_tensor || algorithm == CUBLAS_GEMM_AUTOTUNE, "algo");
  return {sum_type(compute, result), allows_tf32(compute)};
}

constexpr struct {
  cudaDataType sums, input, output;
} kCombinations[] = {
    {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F},   {CUDA_R_32F, CUDA_R_16F, CUDA_R_16F},  {CUDA_R_32F, CUDA_R_16F, CUDA_R_32F},
    {CUDA_R_32F, CUDA_R_16BF, CUDA_R_16BF}, {CUDA_R_32F, CUDA_R_16BF, CUDA_R_32F}, {CUDA_R_32F, CUDA_R_8I, CUDA_R_32F},
    {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},   {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F},  {CUDA_R_32I, CUDA_R_8I, CUDA_R_32I},
    {CUDA_C_32F, CUDA_C_32F, CUDA_C_32F},   {CUDA_C_64F, CUDA_C_64F, CUDA_C_64F},  {CUDA_C_32F, CUDA_C_8I, CUDA_C_32F},
};

void require_supported(cudaDataType sums, const Operand& a, const Operand& b, const Operand& c) {
  const auto matches = [&](const auto& row) {
    return row.sums == sums && row.input == a.type && row.input == b.type && row.output == c.type;
  };
  if (std::none_of(std::begin(kCombinations), std::end(kCombinations), matches)) {
    unsupported(fmt::format("the combination of data types {}, {} and {} with scalars of type {}", +a.type, +b.type,
                            +c.type, +sums));
  }
  const auto is_aligned = [](const Operand& x) {
    return x.ld % 4 == 0 && reinterpret_cast<uintptr_t>(x.pointer) % 4 == 0;
  };
  if (sums == CUDA_R_32I && !(is_aligned(a) && is_aligned(b))) {
    refuse(CUBLAS_STATUS_NOT_SUPPORTED, "for an integer product, A, B, lda and ldb must be multiples of 4");
  }
}

template <typename T>
void submit_batch(const Handle& handle, const Product& product, const void* alpha_pointer, const void* beta_pointer,
                  const Place& a, const Place& b, const Place& c, cudaDataType c_type, const Shape& c_shape) {
  Work work(handle);
  const Scalar<T> alpha(work, "alpha", alpha_pointer, product.sums);
  const Scalar<T> beta(work, "beta", beta_pointer, product.sums);
  alpha.multiplies(work, "A", a, product.a.shape);
  alpha.multiplies(work, "B", b, product.b.shape);
  beta.scales(work, "C", c, c_shape);
  work.submit([=] {
    const bool has_operands = alpha.get() != T{} && product.depth() > 0;
    for (int i = 0; i < c.count; ++i) {
      Widened<T> result(c_type, c.at(i), c_shape, beta.get() == T{} ? Widened<T>::kBlank : Widened<T>::kLoaded);
      product.add(alpha.get(), has_operands ? a.at(i) : nullptr, has_operands ? b.at(i) : nullptr, beta.get(),
                  result.data(), result.ld());
      result.store();
    }
  });
}

void gemm(const cublasContext& handle, Operation transa, Operation transb, int m, int n, int k, const void* alpha,
          const void* beta, Precision precision, const Operand& a, const Operand& b, const Operand& c, int count) {
  const char a_operation = letter(transa, "transa");
  const char b_operation = letter(transb, "transb");
  require(count >= 0, "batchCount");
  const int math = handle.math_mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
  const Product product{{a_operation, a.type, shape_before(a_operation, m, k, a.ld, "lda")},
                        {b_operation, b.type, shape_before(b_operation, k, n, b.ld, "ldb")},
                        precision.sums,
                        precision.allows_tf32 || math == CUBLAS_TF32_TENSOR_OP_MATH};
  const Shape c_shape = shape_before('N', m, n, c.ld, "ldc");
  if (m == 0 || n == 0 || count == 0) return;
  require_supported(precision.sums, a, b, c);
  Place left = a.place(count);
  Place right = b.place(count);
  // cuBLAS cannot see the pointers of a list, and takes them to be as well aligned as the sizes are.
  if (a.is_list && left.element_bytes == 2 && (m | n | k | a.ld | b.ld | c.ld) % 8 == 0)
    left.alignment = right.alignment = 16;
  with_arithmetic_type(precision.sums, [&]<typename T>(T) {
    submit_batch<T>(handle, product, alpha, beta, left, right, c.place(count), c.type, c_shape);
  });
}

// Matrix is T for one product and a pointer to T for a batch.
template <typename T, typename Matrix, typename Result>
void typed_gemm(const cublasContext& handle, Operation transa, Operation transb, int m, int n, int k, const T* alpha,
                Matrix* a, int lda, Matrix* b, int ldb, const T* beta, Result* c, int ldc, int count = 1) {
  constexpr cudaDataType type = kTypeOf<T>;
  constexpr bool is_list = std::is_pointer_v<Matrix>;
  gemm(handle, transa, transb, m, n, k, alpha, beta, {type}, {a, type, lda, 0, is_list}, {b, type, ldb, 0, is_list},
       {c, type, ldc, 0, is_list}, count);
}

template <typename T>
void strided_gemm(const cublasContext& handle, Operation transa, Operation transb, int m, int n, int k, const T* alpha,
                  const T* a, int lda, long long a_stride, const T* b, int ldb, long long b_stride, const T* beta, T* c,
                  int ldc, long long c_stride, int count) {
  constexpr cudaDataType type = kTypeOf<T>;
  gemm(handle, transa, transb, m, n, k, alpha, beta, {type}, {a, type, lda, a_stride}, {b, type, ldb, b_stride},
       {c, type, ldc, c_stride}, count);
}

template <typename T>
void mixed_gemm(const cublasContext& handle, Operation transa, Operation transb, int m, int n, int k, const T* alpha,
                const void* a, cudaDataType a_type, int lda, const void* b, cudaDataType b_type, int ldb, const T* beta,
                void* c, cudaDataType c_type, int ldc) {
  gemm(handle, transa, transb, m, n, k, alpha, beta, {kTypeOf<T>}, {a, a_type, lda}, {b, b_type, ldb}, {c, c_type, ldc},
       1);
}

void any_strided_gemm(const cublasContext& handle, Operation transa, Operation transb, int m, int n, int k,
                      const void* alpha, const void* a, cudaDataType a_type, int lda, long long a_stride, const void* b,
                      cudaDataType b_type, int ldb, long long b_stride, const void* beta, void* c, cudaDataType c_type,
                      int ldc, long long c_stride, int count, cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  gemm(handle, transa, transb, m, n, k, alpha, beta, precision_of(compute, c_type, algorithm),
       {a, a_type, lda, a_stride}, {b, b_type, ldb, b_stride}, {c, c_type, ldc, c_stride}, count);
}

void any_gemm(const cublasContext& handle, Operation transa, Operation transb, int m, int n, int k, const void* alpha,
              const void* a, cudaDataType a_type, int lda, const void* b, cudaDataType b_type, int ldb,
              const void* beta, void* c, cudaDataType c_type, int ldc, cublasComputeType_t compute,
              cublasGemmAlgo_t algorithm) {
  gemm(handle, transa, transb, m, n, k, alpha, beta, precision_of(compute, c_type, algorithm), {a, a_type, lda},
       {b, b_type, ldb}, {c, c_type, ldc}, 1);
}

void any_listed_gemm(const cublasContext& handle, Operation transa, Operation transb, int m, int n, int k,
                     const void* alpha, const void* const* a, cudaDataType a_type, int lda, const void* const* b,
                     cudaDataType b_type, int ldb, const void* beta, void* const* c, cudaDataType c_type, int ldc,
                     int count, cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  gemm(handle, transa, transb, m, n, k, alpha, beta, precision_of(compute, c_type, algorithm),
       {a, a_type, lda, 0, true}, {b, b_type, ldb, 0, true}, {c, c_type, ldc, 0, true}, count);
}

// Each group is a batch of its own. All arrays but those of matrices are on the host.
template <typename Size>
void any_grouped_gemm(const cublasContext& handle, const Operation* transa, const Operation* transb, const Size* m,
                      const Size* n, const Size* k, const void* alpha, const void* const* a, cudaDataType a_type,
                      const Size* lda, const void* const* b, cudaDataType b_type, const Size* ldb, const void* beta,
                      void* const* c, cudaDataType c_type, const Size* ldc, Size groups, const Size* counts,
                      cublasComputeType_t compute) {
  require(groups >= 0, "group_count");
  if (handle.has_scalars_on_device) unsupported("a grouped product with scalars on the device");
  if (groups == 0) return;
  for (const void* array :
       std::initializer_list<const void*>{transa, transb, m, n, k, alpha, beta, lda, ldb, ldc, counts}) {
    require_on_host(array, "an array that describes the groups");
  }
  const size_t scalar_bytes = element_bytes(sum_type(compute, c_type));
  for (Size i = 0, first = 0; i < groups; first += counts[i++]) {
    for (const Size* sizes : {m, n, k, lda, ldb, ldc, counts}) require(std::in_range<int>(sizes[i]), "a size");
    any_listed_gemm(handle, transa[i], transb[i], m[i], n[i], k[i], static_cast<const char*>(alpha) + i * scalar_bytes,
                    a + first, a_type, lda[i], b + first, b_type, ldb[i],
                    static_cast<const char*>(beta) + i * scalar_bytes, c + first, c_type, ldc[i], counts[i], compute,
                    CUBLAS_GEMM_DEFAULT);
  }
}

template <typename T, typename Size>
void grouped_gemm(const cublasContext& handle, const Operation* transa, const Operation* transb, const Size* m,
                  const Size* n, const Size* k, const T* alpha, const T* const* a, const Size* lda, const T* const* b,
                  const Size* ldb, const T* beta, T* const* c, const Size* ldc, Size groups, const Size* counts) {
  constexpr cudaDataType type = kTypeOf<T>;
  any_grouped_gemm(handle, transa, transb, m, n, k, alpha, reinterpret_cast<const void* const*>(a), type, lda,
                   reinterpret_cast<const void* const*>(b), type, ldb, beta, reinterpret_cast<void* const*>(c), type,
                   ldc, groups, counts, type == CUDA_R_64F ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F);
}

}  // namespace

ROUTINES(gemm_v2, typed_gemm)
ROUTINES(gemmBatched, typed_gemm)
ROUTINES(gemmStridedBatched, strided_gemm)
COMPLEX_ROUTINES(gemm3m, typed_gemm)
ROUTINE(cublasCgemm3mBatched, typed_gemm)
ROUTINE(cublasCgemm3mStridedBatched, strided_gemm)
ROUTINE(cublasHgemm, typed_gemm)
ROUTINE(cublasHgemmBatched, typed_gemm)
ROUTINE(cublasHgemmStridedBatched, strided_gemm)
ROUTINE(cublasSgemmEx, mixed_gemm)
ROUTINE(cublasCgemmEx, mixed_gemm)
ROUTINE(cublasCgemm3mEx, mixed_gemm)
ENTRY(cublasSgemmGroupedBatched, grouped_gemm)
ENTRY(cublasSgemmGroupedBatched_64, grouped_gemm)
ENTRY(cublasDgemmGroupedBatched, grouped_gemm)
ENTRY(cublasDgemmGroupedBatched_64, grouped_gemm)
ENTRY(cublasGemmGroupedBatchedEx, any_grouped_gemm)
ENTRY(cublasGemmGroupedBatchedEx_64, any_grouped_gemm)

// The header overloads these three names for C++, so their signatures are taken from the 64-bit forms.
#define OVERLOADED_ROUTINE(name, function)                                                            \
  extern "C" {                                                                                        \
  cublasStatus_t name(EACH_OF_##name(NARROWED, name##_64)) ENTRY_BODY(name, cublasStatus_t, function) \
  }                                                                                                   \
  cublasStatus_t name##_64(EACH_OF_##name(PARAMETER, name##_64)) {                                    \
    cublasStatus_t (*const narrow)(EACH_OF_##name(NARROWED, name##_64)) = name;                       \
    return call_narrowed(#name "_64", narrow, EACH_OF_##name(ARGUMENT, name));                        \
  }
template <typename T>
using Narrowed = std::conditional_t<std::is_same_v<T, int64_t>, int, T>;
#define NARROWED(name, index) Narrowed<softwarp::Parameter<index, decltype(name)>::type> argument##index
OVERLOADED_ROUTINE(cublasGemmEx, any_gemm)
OVERLOADED_ROUTINE(cublasGemmBatchedEx, any_listed_gemm)
OVERLOADED_ROUTINE(cublasGemmStridedBatchedEx, any_strided_gemm)
