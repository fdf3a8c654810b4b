// Level 1.
#include "arguments.hpp"
#include "openblas.hpp"
#include "work.hpp"

using namespace softwarp::blas;

namespace {

// With the result on the host, the call waits for it.
template <typename Result, typename Compute>
void reduce(const Handle& handle, Result* result, bool empty, Compute compute) {
  const bool on_device = handle.pointer_mode == CUBLAS_POINTER_MODE_DEVICE;
  require(result != nullptr, "result");
  if (on_device) require_on_device(handle, result, sizeof(Result), "result");
  enqueue(handle, [=] { *result = empty ? Result{} : compute(); });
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

template <typename T, typename Real>
void nrm2(const Handle& handle, int n, const T* x, int incx, Real* result) {
  reduce_one(handle, n, x, incx, result, CBLAS_OF(T, snrm2, dnrm2, scnrm2, dznrm2));
}

template <typename T, typename Real>
void asum(const Handle& handle, int n, const T* x, int incx, Real* result) {
  reduce_one(handle, n, x, incx, result, CBLAS_OF(T, sasum, dasum, scasum, dzasum));
}

// cuBLAS counts from 1, as Fortran does.
template <typename T>
void iamax(const Handle& handle, int n, const T* x, int incx, int* result) {
  reduce_one(handle, n, x, incx, result, CBLAS_OF(T, isamax, idamax, icamax, izamax), 1);
}

template <typename T>
void iamin(const Handle& handle, int n, const T* x, int incx, int* result) {
  reduce_one(handle, n, x, incx, result, CBLAS_OF(T, isamin, idamin, icamin, izamin), 1);
}

template <bool conjugate, typename T>
void dot(const Handle& handle, int n, const T* x, int incx, const T* y, int incy, T* result) {
  if (n > 0) require_pair(handle, n, x, incx, y, incy);
  const auto routine = conjugate ? CBLAS_PAIR(T, dot, dotc_sub) : CBLAS_PAIR(T, dot, dotu_sub);
  reduce(handle, result, n <= 0, [=] {
    T sum;
    if constexpr (kIsComplex<T>) {
      routine(n, x, incx, y, incy, &sum);
    } else {
      sum = routine(n, x, incx, y, incy);
    }
    return sum;
  });
}

template <typename Factor, typename T>
void scal(const Handle& handle, int n, const Factor* alpha_pointer, T* x, int incx) {
  if (n <= 0 || incx <= 0) return;
  const Scalar alpha(handle, alpha_pointer, "alpha");
  require_vector(handle, x, n, incx, "x");
  // With an alpha of zero, OpenBLAS would turn a NaN into zero.
  enqueue(handle, [=] {
    const Factor factor = alpha.get();
    for (int64_t i = 0; i < n; ++i) x[i * incx] *= factor;
  });
}

template <typename T>
void axpy(const Handle& handle, int n, const T* alpha_pointer, const T* x, int incx, T* y, int incy) {
  if (n <= 0) return;
  const Scalar alpha(handle, alpha_pointer, "alpha");
  require_pair(handle, n, x, incx, y, incy);
  enqueue(handle, [=] { CBLAS(T, axpy)(n, pass(alpha.get()), x, incx, y, incy); });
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
  enqueue(handle, [=] { CBLAS_OF(T, srot, drot, srot, drot)(n, x, incx, y, incy, cosine.get(), sine.get()); });
}

}  // namespace

REAL_ROUTINES(nrm2_v2, 5, nrm2)
ROUTINE(cublasScnrm2_v2, 5, nrm2)
ROUTINE(cublasDznrm2_v2, 5, nrm2)
REAL_ROUTINES(asum_v2, 5, asum)
ROUTINE(cublasScasum_v2, 5, asum)
ROUTINE(cublasDzasum_v2, 5, asum)
ROUTINE(cublasIsamax_v2, 5, iamax)
ROUTINE(cublasIdamax_v2, 5, iamax)
ROUTINE(cublasIcamax_v2, 5, iamax)
ROUTINE(cublasIzamax_v2, 5, iamax)
ROUTINE(cublasIsamin_v2, 5, iamin)
ROUTINE(cublasIdamin_v2, 5, iamin)
ROUTINE(cublasIcamin_v2, 5, iamin)
ROUTINE(cublasIzamin_v2, 5, iamin)
REAL_ROUTINES(dot_v2, 7, dot<false>)
COMPLEX_ROUTINES(dotu_v2, 7, dot<false>)
COMPLEX_ROUTINES(dotc_v2, 7, dot<true>)
ROUTINES(scal_v2, 5, scal)
ROUTINE(cublasCsscal_v2, 5, scal)
ROUTINE(cublasZdscal_v2, 5, scal)
ROUTINES(axpy_v2, 7, axpy)
ROUTINES(copy_v2, 6, copy)
ROUTINES(swap_v2, 6, exchange)
REAL_ROUTINES(rot_v2, 8, rot)
