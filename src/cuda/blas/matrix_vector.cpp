// Products of a general matrix and a vector, and updates of rank one.
#include "vector.hpp"

using namespace softwarp::blas;

namespace {

// T is the type of the scalars.
template <typename T>
void gemv_batch(const Handle& handle, Operation trans, int m, int n, const T* alpha_pointer, cudaDataType input,
                const Place& a, int lda, const Place& x, int incx, const T* beta_pointer, cudaDataType output,
                const Place& y, int incy) {
  const char operation = letter(trans);
  const Shape shape = shape_before('N', m, n, lda, "lda");
  require_increments(incx, incy);
  require(y.count >= 0, "batchCount");
  if (m == 0 || n == 0 || y.count == 0) return;
  const int x_length = operation == 'N' ? n : m;
  const int y_length = operation == 'N' ? m : n;
  Work work(handle);
  const Scalar alpha(work, "alpha", alpha_pointer);
  const Scalar beta(work, "beta", beta_pointer);
  alpha.multiplies(work, "A", a, shape);
  alpha.multiplies(work, "x", x, strided(x_length, incx));
  beta.scales(work, "y", y, strided(y_length, incy));
  work.submit([=] {
    const bool has_product = alpha.get() != T{};
    for (int i = 0; i < y.count; ++i) {
      Widened<T> matrix(has_product ? input : kTypeOf<T>, has_product ? a.at(i) : nullptr, shape);
      WideVector<T> from({x_length, has_product ? x.at(i) : nullptr, has_product ? input : kTypeOf<T>, incx});
      WideVector<T> to({y_length, y.at(i), output, incy});
      fortran<T>("gemv", operation, m, n, alpha.get(), matrix.data(), matrix.ld(), from.data(), from.increment(),
                 beta.get(), to.data(), to.increment());
      to.store();
    }
  });
}

template <typename T, typename Input, typename Output>
void listed_gemv(const Handle& handle, Operation trans, int m, int n, const T* alpha, const Input* const* a, int lda,
                 const Input* const* x, int incx, const T* beta, Output* const* y, int incy, int count) {
  gemv_batch(handle, trans, m, n, alpha, kTypeOf<Input>, {a, count}, lda, {x, count}, incx, beta, kTypeOf<Output>,
             {y, count}, incy);
}

template <typename T, typename Input, typename Output>
void strided_gemv(const Handle& handle, Operation trans, int m, int n, const T* alpha, const Input* a, int lda,
                  long long a_stride, const Input* x, int incx, long long x_stride, const T* beta, Output* y, int incy,
                  long long y_stride, int count) {
  gemv_batch(handle, trans, m, n, alpha, kTypeOf<Input>, {a, count, a_stride}, lda, {x, count, x_stride}, incx, beta,
             kTypeOf<Output>, {y, count, y_stride}, incy);
}

template <typename T>
void gemv(const Handle& handle, Operation trans, int m, int n, const T* alpha, const T* a, int lda, const T* x,
          int incx, const T* beta, T* y, int incy) {
  strided_gemv(handle, trans, m, n, alpha, a, lda, 0, x, incx, 0, beta, y, incy, 0, 1);
}

template <typename T>
void gbmv(const Handle& handle, Operation trans, int m, int n, int below, int above, const T* alpha_pointer, const T* a,
          int lda, const T* x, int incx, const T* beta_pointer, T* y, int incy) {
  const char operation = letter(trans);
  require_shape(m, n);
  require_shape(below, above);
  const int64_t bands = int64_t{below} + above + 1;
  require_leading(lda, bands, "lda");
  require_increments(incx, incy);
  if (m == 0 || n == 0) return;
  Work work(handle);
  const Scalar alpha(work, "alpha", alpha_pointer);
  const Scalar beta(work, "beta", beta_pointer);
  alpha.multiplies(work, "A", a, some_of({bands, n, lda}));
  alpha.multiplies(work, "x", x, strided(operation == 'N' ? n : m, incx));
  beta.scales(work, "y", y, strided(operation == 'N' ? m : n, incy));
  work.submit(
      [=] { fortran<T>("gbmv", operation, m, n, below, above, alpha.get(), a, lda, x, incx, beta.get(), y, incy); });
}

template <bool conjugates, typename T>
void ger(const Handle& handle, int m, int n, const T* alpha_pointer, const T* x, int incx, const T* y, int incy, T* a,
         int lda) {
  const Shape shape = shape_before('N', m, n, lda, "lda");
  require_increments(incx, incy);
  if (m == 0 || n == 0) return;
  Work work(handle);
  const Scalar alpha(work, "alpha", alpha_pointer);
  alpha.multiplies(work, "x", x, strided(m, incx));
  alpha.multiplies(work, "y", y, strided(n, incy));
  work.updates("A", a, shape);
  const char* complex_name = conjugates ? "gerc" : "geru";
  work.submit([=] { fortran<T>(kIsComplex<T> ? complex_name : "ger", m, n, alpha.get(), x, incx, y, incy, a, lda); });
}

}  // namespace

ROUTINES(gemv_v2, gemv)
ROUTINES(gemvBatched, listed_gemv)
ROUTINES(gemvStridedBatched, strided_gemv)
ROUTINES(gbmv_v2, gbmv)
REAL_ROUTINES(ger_v2, ger<false>)
COMPLEX_ROUTINES(geru_v2, ger<false>)
COMPLEX_ROUTINES(gerc_v2, ger<true>)

#define NARROW_GEMV(types)                         \
  ROUTINE(cublas##types##gemvBatched, listed_gemv) \
  ROUTINE(cublas##types##gemvStridedBatched, strided_gemv)
NARROW_GEMV(HSH)
NARROW_GEMV(HSS)
NARROW_GEMV(TST)
NARROW_GEMV(TSS)
