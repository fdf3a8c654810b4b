// Level 3 for symmetric and Hermitian matrices, of which one triangle is stored.
#include "api.hpp"
#include "shim/widened.hpp"

using namespace softwarp::blas;

namespace {

template <bool is_hermitian, typename T>
void symm(const Handle& handle, cublasSideMode_t side_mode, Fill uplo, int m, int n, const T* alpha_pointer, const T* a,
          int lda, const T* b, int ldb, const T* beta_pointer, T* c, int ldc) {
  const char side = letter(side_mode);
  const char fill = letter(uplo);
  const Shape b_shape = shape_before('N', m, n, ldb, "ldb");
  const Shape c_shape = shape_before('N', m, n, ldc, "ldc");
  const Shape a_shape = triangle_shape(Storage::Full, side == 'L' ? m : n, 0, lda);
  if (m == 0 || n == 0) return;
  Work work(handle);
  const Scalar alpha(work, "alpha", alpha_pointer);
  const Scalar beta(work, "beta", beta_pointer);
  alpha.multiplies(work, "A", a, a_shape);
  alpha.multiplies(work, "B", b, b_shape);
  beta.scales(work, "C", c, c_shape);
  work.submit([=] {
    fortran<T>(is_hermitian ? "hemm" : "symm", side, fill, m, n, alpha.get(), a, lda, b, ldb, beta.get(), c, ldc);
  });
}

// The Hermitian updates are those with a real beta and complex elements.
template <typename Beta, typename T>
char update_operation(Operation trans) {
  if (letter(trans) == 'N') return 'N';
  return std::is_same_v<Beta, T> ? 'T' : 'C';
}

template <typename Factor, typename T>
void rank_k(const Handle& handle, Fill uplo, Operation trans, int n, int k, const Factor* alpha_pointer, const void* a,
            cudaDataType a_type, int lda, const Factor* beta_pointer, T* c, int ldc) {
  const char fill = letter(uplo);
  const char operation = update_operation<Factor, T>(trans);
  const Shape a_shape = shape_before(operation, n, k, lda, "lda");
  const Shape c_shape = some_of(shape_before('N', n, n, ldc, "ldc"));
  if (n == 0) return;
  Work work(handle);
  const Scalar alpha(work, "alpha", alpha_pointer);
  const Scalar beta(work, "beta", beta_pointer);
  alpha.multiplies(work, "A", {element_bytes(a_type), a}, a_shape);
  beta.scales(work, "C", c, c_shape);
  work.submit([=] {
    Widened<T> wide(alpha.get() == Factor{} ? kTypeOf<T> : a_type, a, a_shape);
    fortran<T>(std::is_same_v<Factor, T> ? "syrk" : "herk", fill, operation, n, k, alpha.get(), wide.data(), wide.ld(),
               beta.get(), c, ldc);
  });
}

template <typename Factor, typename T>
void syrk(const Handle& handle, Fill uplo, Operation trans, int n, int k, const Factor* alpha, const T* a, int lda,
          const Factor* beta, T* c, int ldc) {
  rank_k(handle, uplo, trans, n, k, alpha, a, kTypeOf<T>, lda, beta, c, ldc);
}

template <typename Factor>
void syrk_any(const Handle& handle, Fill uplo, Operation trans, int n, int k, const Factor* alpha, const void* a,
              cudaDataType a_type, int lda, const Factor* beta, void* c, cudaDataType c_type, int ldc) {
  if ((a_type != CUDA_C_8I && a_type != CUDA_C_32F) || c_type != CUDA_C_32F) unsupported("this combination of types");
  rank_k(handle, uplo, trans, n, k, alpha, a, a_type, lda, beta, static_cast<ComplexFloat*>(c), ldc);
}

// With `is_halved`, only the first of the two products is added.
template <bool is_halved, typename Beta, typename T>
void rank_2k(const Handle& handle, Fill uplo, Operation trans, int n, int k, const T* alpha_pointer, const T* a,
             int lda, const T* b, int ldb, const Beta* beta_pointer, T* c, int ldc) {
  constexpr bool is_hermitian = !std::is_same_v<Beta, T>;
  const char fill = letter(uplo);
  const char operation = update_operation<Beta, T>(trans);
  const Shape a_shape = shape_before(operation, n, k, lda, "lda");
  const Shape b_shape = shape_before(operation, n, k, ldb, "ldb");
  const Shape c_shape = some_of(shape_before('N', n, n, ldc, "ldc"));
  if (n == 0) return;
  Work work(handle);
  const Scalar alpha(work, "alpha", alpha_pointer);
  const Scalar beta(work, "beta", beta_pointer);
  alpha.multiplies(work, "A", a, a_shape);
  alpha.multiplies(work, "B", b, b_shape);
  beta.scales(work, "C", c, c_shape);
  work.submit([=] {
    if (!is_halved) {
      return fortran<T>(is_hermitian ? "her2k" : "syr2k", fill, operation, n, k, alpha.get(), a, lda, b, ldb,
                        beta.get(), c, ldc);
    }
    const char other = operation == 'N' ? update_operation<Beta, T>(CUBLAS_OP_T) : 'N';
    const int64_t a_step = operation == 'N' ? 1 : lda;
    const int64_t b_step = operation == 'N' ? 1 : ldb;
    for (int j = 0; j < n; ++j) {
      const int first = fill == 'L' ? j : 0;
      T* column = c + j * int64_t{ldc};
      fortran<T>("gemm", operation, other, fill == 'L' ? n - j : j + 1, 1, alpha.get() == T{} ? 0 : k, alpha.get(),
                 a + first * a_step, lda, b + j * b_step, ldb, T(beta.get()), column + first, ldc);
      if (is_hermitian) column[j] = std::real(column[j]);
    }
  });
}

}  // namespace

ROUTINES(symm_v2, symm<false>)
COMPLEX_ROUTINES(hemm_v2, symm<true>)
ROUTINES(syrk_v2, syrk)
COMPLEX_ROUTINES(herk_v2, syrk)
ROUTINE(cublasCsyrkEx, syrk_any)
ROUTINE(cublasCsyrk3mEx, syrk_any)
ROUTINE(cublasCherkEx, syrk_any)
ROUTINE(cublasCherk3mEx, syrk_any)
ROUTINES(syr2k_v2, rank_2k<false>)
COMPLEX_ROUTINES(her2k_v2, rank_2k<false>)
ROUTINES(syrkx, rank_2k<true>)
COMPLEX_ROUTINES(herkx, rank_2k<true>)
