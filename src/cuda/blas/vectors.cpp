// Level 1.
#include "api.hpp"
#include "openblas.hpp"

using namespace softwarp::blas;

namespace {

// With the result on the host, the call waits for it.
template <typename Result, typename Compute>
void reduce(const Handle& handle, Result* result, bool empty, Compute compute) {
  const bool on_device = handle.pointer_mode == CUBLAS_POINTER_MODE_DEVICE;
  require(result != nullptr, "result");
  if (on_device) require_on_device(handle, result, sizeof(Result), "result");
  enqueue(handle, [=] { *result = empty ? 0 : compute(); });
  if (!on_device) check(cuStreamSynchronize(handle.stream));
}

template <typename T, typename Result, typename Routine>
void reduce_one(const Handle& handle, int n, const T* x, int incx, Result* result, Routine routine, int bias = 0) {
  const bool empty = n <= 0 || incx <= 0;
  if (!empty) require_vector(handle, x, n, incx, "x");
  reduce(handle, result, empty, [=] { return static_cast<Result>(routine(n, x, incx)) + bias; });
}

template <typename T>
void require_pair(const Handle& handle, int n, const T* x, int incx, const T* y, int incy) {
  require_vector(handle, x, n, incx, "x");
  require_vector(handle, y, n, incy, "y");
}

template <typename T>
void nrm2(const Handle& handle, int n, const T* x, int incx, T* result) {
  reduce_one(handle, n, x, incx, result, CBLAS(T, nrm2));
}

template <typename T>
void asum(const Handle& handle, int n, const T* x, int incx, T* result) {
  reduce_one(handle, n, x, incx, result, CBLAS(T, asum));
}

// cuBLAS counts from 1, as Fortran does.
template <typename T>
void iamax(const Handle& handle, int n, const T* x, int incx, int* result) {
  reduce_one(handle, n, x, incx, result, CBLAS_NAMED(T, cblas_isamax, cblas_idamax), 1);
}

template <typename T>
void iamin(const Handle& handle, int n, const T* x, int incx, int* result) {
  reduce_one(handle, n, x, incx, result, CBLAS_NAMED(T, cblas_isamin, cblas_idamin), 1);
}

template <typename T>
void dot(const Handle& handle, int n, const T* x, int incx, const T* y, int incy, T* result) {
  if (n > 0) require_pair(handle, n, x, incx, y, incy);
  reduce(handle, result, n <= 0, [=] { return CBLAS(T, dot)(n, x, incx, y, incy); });
}

template <typename T>
void scal(const Handle& handle, int n, const T* alpha_pointer, T* x, int incx) {
  if (n <= 0 || incx <= 0) return;
  const Scalar alpha(handle, alpha_pointer, "alpha");
  require_vector(handle, x, n, incx, "x");
  // With an alpha of zero, OpenBLAS would turn a NaN into zero.
  enqueue(handle, [=] {
    const T factor = alpha.get();
    for (int64_t i = 0; i < n; ++i) x[i * incx] *= factor;
  });
}

template <typename T>
void axpy(const Handle& handle, int n, const T* alpha_pointer, const T* x, int incx, T* y, int incy) {
  if (n <= 0) return;
  const Scalar alpha(handle, alpha_pointer, "alpha");
  require_pair(handle, n, x, incx, y, incy);
  enqueue(handle, [=] { CBLAS(T, axpy)(n, alpha.get(), x, incx, y, incy); });
}

template <typename T>
void copy(const Handle& handle, int n, const T* x, int incx, T* y, int incy) {
  if (n <= 0) return;
  require_pair(handle, n, x, incx, y, incy);
  enqueue(handle, [=] { CBLAS(T, copy)(n, x, incx, y, incy); });
}

template <typename T>
void exchange(const Handle& handle, int n, T* x, int incx, T* y, int incy) {
  if (n <= 0) return;
  require_pair(handle, n, x, incx, y, incy);
  enqueue(handle, [=] { CBLAS(T, swap)(n, x, incx, y, incy); });
}

template <typename T>
void rot(const Handle& handle, int n, T* x, int incx, T* y, int incy, const T* c, const T* s) {
  if (n <= 0) return;
  const Scalar cosine(handle, c, "c");
  const Scalar sine(handle, s, "s");
  require_pair(handle, n, x, incx, y, incy);
  enqueue(handle, [=] { CBLAS(T, rot)(n, x, incx, y, incy, cosine.get(), sine.get()); });
}

}  // namespace

REAL_ROUTINE(nrm2_v2, 5, nrm2)
REAL_ROUTINE(asum_v2, 5, asum)
REAL_ROUTINE(dot_v2, 7, dot)
REAL_ROUTINE(scal_v2, 5, scal)
REAL_ROUTINE(axpy_v2, 7, axpy)
REAL_ROUTINE(copy_v2, 6, copy)
REAL_ROUTINE(swap_v2, 6, exchange)
REAL_ROUTINE(rot_v2, 8, rot)
ROUTINE(cublasIsamax_v2, 5, iamax)
ROUTINE(cublasIdamax_v2, 5, iamax)
ROUTINE(cublasIsamin_v2, 5, iamin)
ROUTINE(cublasIdamin_v2, 5, iamin)
