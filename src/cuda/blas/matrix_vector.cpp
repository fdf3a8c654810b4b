// Products of a general matrix and a vector, and updates of rank one.
#include "arguments.hpp"
#include "openblas.hpp"
#include "work.hpp"

using namespace softwarp::blas;

namespace {

template <typename T>
void gemv_series(const Handle& handle, cublasOperation_t trans, int m, int n, const T* alpha_pointer, Series<const T> a,
                 int lda, Series<const T> x, int incx, const T* beta_pointer, Series<T> y, int incy, int count) {
  const CBLAS_TRANSPOSE operation = to_cblas(trans);
  require_shape(m, n);
  require_leading(lda, m, "lda");
  require(incx != 0 && incy != 0, "an increment");
  require(count >= 0, "batchCount");
  if (m == 0 || n == 0 || count == 0) return;
  const Scalar alpha(handle, alpha_pointer, "alpha");
  const Scalar beta(handle, beta_pointer, "beta");
  a.require_reachable(handle, count, matrix_span(m, n, lda), "A");
  x.require_reachable(handle, count, vector_span(operation == CblasNoTrans ? n : m, incx), "x");
  y.require_reachable(handle, count, vector_span(operation == CblasNoTrans ? m : n, incy), "y");
  enqueue(handle, [=] {
    for (int i = 0; i < count; ++i) {
      CBLAS(T, gemv)(CblasColMajor, operation, m, n, pass(alpha.get()), a[i], lda, x[i], incx, pass(beta.get()), y[i],
                     incy);
    }
  });
}

// The operands are pointers for one product, and lists of them for a batch.
template <typename T>
void gemv(const Handle& handle, cublasOperation_t trans, int m, int n, const T* alpha, auto a, int lda, auto x,
          int incx, const T* beta, auto y, int incy, int count = 1) {
  gemv_series<T>(handle, trans, m, n, alpha, a, lda, x, incx, beta, y, incy, count);
}

template <typename T>
void strided_gemv(const Handle& handle, cublasOperation_t trans, int m, int n, const T* alpha, const T* a, int lda,
                  long long a_stride, const T* x, int incx, long long x_stride, const T* beta, T* y, int incy,
                  long long y_stride, int count) {
  gemv_series<T>(handle, trans, m, n, alpha, {a, a_stride}, lda, {x, x_stride}, incx, beta, {y, y_stride}, incy, count);
}

template <bool conjugate, typename T>
void ger(const Handle& handle, int m, int n, const T* alpha_pointer, const T* x, int incx, const T* y, int incy, T* a,
         int lda) {
  require_shape(m, n);
  require(incx != 0 && incy != 0, "an increment");
  require_leading(lda, m, "lda");
  if (m == 0 || n == 0) return;
  const Scalar alpha(handle, alpha_pointer, "alpha");
  require_vector(handle, x, m, incx, "x");
  require_vector(handle, y, n, incy, "y");
  require_matrix(handle, a, m, n, lda, "A");
  const auto routine = conjugate ? CBLAS_PAIR(T, ger, gerc) : CBLAS_PAIR(T, ger, geru);
  enqueue(handle, [=] { routine(CblasColMajor, m, n, pass(alpha.get()), x, incx, y, incy, a, lda); });
}

}  // namespace

ROUTINES(gemv_v2, 12, gemv)
ROUTINES(gemvBatched, 13, gemv)
ROUTINES(gemvStridedBatched, 16, strided_gemv)
REAL_ROUTINES(ger_v2, 10, ger<false>)
COMPLEX_ROUTINES(geru_v2, 10, ger<false>)
COMPLEX_ROUTINES(gerc_v2, 10, ger<true>)
