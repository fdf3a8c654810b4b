// Symmetric and Hermitian matrices, of which one triangle is stored. For real elements they are the same.
#include <utility>

#include "arguments.hpp"
#include "openblas.hpp"
#include "work.hpp"

using namespace softwarp::blas;

namespace {

enum class Symmetry : uint8_t { Plain, Hermitian };

template <typename T>
void symv(const Handle& handle, cublasFillMode_t uplo, int n, const T* alpha_pointer, const T* a, int lda, const T* x,
          int incx, const T* beta_pointer, T* y, int incy) {
  const CBLAS_UPLO fill = to_cblas(uplo);
  require_shape(n, n);
  require_leading(lda, n, "lda");
  require(incx != 0 && incy != 0, "an increment");
  if (n == 0) return;
  const Scalar alpha(handle, alpha_pointer, "alpha");
  const Scalar beta(handle, beta_pointer, "beta");
  require_matrix(handle, a, n, n, lda, "A");
  require_vector(handle, x, n, incx, "x");
  require_vector(handle, y, n, incy, "y");
  enqueue(handle, [=] {
    CBLAS_PAIR(T, symv, hemv)(CblasColMajor, fill, n, pass(alpha.get()), a, lda, x, incx, pass(beta.get()), y, incy);
  });
}

template <Symmetry symmetry, typename T>
void symm(const Handle& handle, cublasSideMode_t side_mode, cublasFillMode_t uplo, int m, int n, const T* alpha_pointer,
          const T* a, int lda, const T* b, int ldb, const T* beta_pointer, T* c, int ldc) {
  const CBLAS_SIDE side = to_cblas(side_mode);
  const CBLAS_UPLO fill = to_cblas(uplo);
  const int order = side == CblasLeft ? m : n;
  require_shape(m, n);
  require_leading(lda, order, "lda");
  require_leading(ldb, m, "ldb");
  require_leading(ldc, m, "ldc");
  if (m == 0 || n == 0) return;
  const Scalar alpha(handle, alpha_pointer, "alpha");
  const Scalar beta(handle, beta_pointer, "beta");
  require_matrix(handle, a, order, order, lda, "A");
  require_matrix(handle, b, m, n, ldb, "B");
  require_matrix(handle, c, m, n, ldc, "C");
  const auto routine = symmetry == Symmetry::Plain ? CBLAS(T, symm) : CBLAS_PAIR(T, symm, hemm);
  enqueue(handle, [=] {
    routine(CblasColMajor, side, fill, m, n, pass(alpha.get()), a, lda, b, ldb, pass(beta.get()), c, ldc);
  });
}

// The Hermitian update is the one with real factors and complex elements.
template <typename Factor, typename T>
void syrk(const Handle& handle, cublasFillMode_t uplo, cublasOperation_t trans, int n, int k,
          const Factor* alpha_pointer, const T* a, int lda, const Factor* beta_pointer, T* c, int ldc) {
  constexpr bool hermitian = !std::is_same_v<Factor, T>;
  const CBLAS_UPLO fill = to_cblas(uplo);
  const bool transposed = to_cblas(trans) != CblasNoTrans;
  require_shape(n, k);
  require_leading(lda, transposed ? k : n, "lda");
  require_leading(ldc, n, "ldc");
  if (n == 0) return;
  const Scalar alpha(handle, alpha_pointer, "alpha");
  const Scalar beta(handle, beta_pointer, "beta");
  if (k > 0) require_matrix(handle, a, transposed ? k : n, transposed ? n : k, lda, "A");
  require_matrix(handle, c, n, n, ldc, "C");
  const CBLAS_TRANSPOSE operation = !transposed ? CblasNoTrans : hermitian ? CblasConjTrans : CblasTrans;
  const auto routine = std::get<hermitian>(std::pair(CBLAS(T, syrk), CBLAS_PAIR(T, syrk, herk)));
  enqueue(handle,
          [=] { routine(CblasColMajor, fill, operation, n, k, pass(alpha.get()), a, lda, pass(beta.get()), c, ldc); });
}

}  // namespace

REAL_ROUTINES(symv_v2, 11, symv)
COMPLEX_ROUTINES(hemv_v2, 11, symv)
ROUTINES(symm_v2, 13, symm<Symmetry::Plain>)
COMPLEX_ROUTINES(hemm_v2, 13, symm<Symmetry::Hermitian>)
ROUTINES(syrk_v2, 11, syrk)
COMPLEX_ROUTINES(herk_v2, 11, syrk)
