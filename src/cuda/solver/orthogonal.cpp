// QR factorisations, and the other reductions by Householder's reflections.
#include "api.hpp"

using namespace softwarp::solver;

namespace {

template <typename T>
void geqrf(const Handle& handle, int m, int n, T* a, int lda, T* tau, T*, int, int* info) {
  Work work(handle);
  work.updates("A", a, matrix(m, n, lda));
  work.writes("tau", tau, {std::min(m, n)});
  submit(work, info, [=](int) { return lapack_with_workspace<T>("geqrf", m, n, a, lda, tau); });
}

void any_geqrf(const Handle& handle, Params, int64_t m, int64_t n, cudaDataType type, void* a, int64_t lda,
               cudaDataType tau_type, void* tau, cudaDataType compute, void*, size_t, void*, size_t, int* info) {
  with_type(type, {tau_type, compute}, [&]<typename T>(T) {
    geqrf<T>(handle, narrowed(m), narrowed(n), static_cast<T*>(a), narrowed(lda), static_cast<T*>(tau), nullptr, 0,
             info);
  });
}

template <typename T>
void orgqr(const Handle& handle, int m, int n, int k, T* a, int lda, const T* tau, T*, int, int* info) {
  require(k >= 0 && k <= n && n <= m, "a dimension");
  Work work(handle);
  work.updates("A", a, some_of(matrix(m, n, lda)));
  work.reads("tau", tau, {k});
  submit(work, info,
         [=](int) { return lapack_with_workspace<T>(kIsComplex<T> ? "ungqr" : "orgqr", m, n, k, a, lda, tau); });
}

template <typename T>
char adjoint_letter(cublasOperation_t trans) {
  const char operation = letter(trans);
  require(!kIsComplex<T> || operation != 'T', "trans");
  return operation == 'C' && !kIsComplex<T> ? 'T' : operation;
}

// LAPACK changes the reflections while it applies them, and another stream may be reading them.
template <typename T>
std::vector<T> copy_of(int rows, int columns, const T* a, int lda) {
  std::vector<T> copy(size_t(rows) * columns);
  fortran<T>("lacpy", 'A', rows, columns, a, lda, copy.data(), std::max(rows, 1));
  return copy;
}

template <typename T>
void ormqr(const Handle& handle, cublasSideMode_t side_mode, cublasOperation_t trans, int m, int n, int k, const T* a,
           int lda, const T* tau, T* c, int ldc, T*, int, int* info) {
  const char side = letter(side_mode);
  const char operation = adjoint_letter<T>(trans);
  const int order = side == 'L' ? m : n;
  Work work(handle);
  work.reads("A", a, some_of(matrix(order, k, lda)));
  work.updates("C", c, matrix(m, n, ldc, "ldc"));
  work.reads("tau", tau, {std::min(k, order)});
  submit(work, info, [=](int) {
    const int count = std::min(k, order);
    return lapack_with_workspace<T>(kIsComplex<T> ? "unmqr" : "ormqr", side, operation, m, n, count,
                                    copy_of(order, count, a, lda).data(), std::max(order, 1), tau, c, ldc);
  });
}

template <typename T>
void sytrd(const Handle& handle, Fill uplo, int n, T* a, int lda, RealOf<T>* diagonal, RealOf<T>* beside, T* tau, T*,
           int, int* info) {
  const char fill = letter(uplo);
  Work work(handle);
  work.updates("A", a, triangle(n, lda));
  work.writes("d", diagonal, {n});
  work.writes("e", beside, {n - 1});
  work.writes("tau", tau, {n - 1});
  submit(work, info, [=](int) {
    return lapack_with_workspace<T>(kIsComplex<T> ? "hetrd" : "sytrd", fill, n, a, lda, diagonal, beside, tau);
  });
}

template <typename T>
void orgtr(const Handle& handle, Fill uplo, int n, T* a, int lda, const T* tau, T*, int, int* info) {
  const char fill = letter(uplo);
  Work work(handle);
  work.updates("A", a, triangle(n, lda));
  work.reads("tau", tau, {n - 1});
  submit(work, info,
         [=](int) { return lapack_with_workspace<T>(kIsComplex<T> ? "ungtr" : "orgtr", fill, n, a, lda, tau); });
}

template <typename T>
void gebrd(const Handle& handle, int m, int n, T* a, int lda, RealOf<T>* diagonal, RealOf<T>* beside, T* left_tau,
           T* right_tau, T*, int, int* info) {
  Work work(handle);
  work.updates("A", a, matrix(m, n, lda));
  if (m < n) unsupported("a matrix with fewer rows than columns");
  work.writes("D", diagonal, {n});
  work.writes("E", beside, {n - 1});
  work.writes("TAUQ", left_tau, {n});
  work.writes("TAUP", right_tau, {n});
  submit(work, info,
         [=](int) { return lapack_with_workspace<T>("gebrd", m, n, a, lda, diagonal, beside, left_tau, right_tau); });
}

}  // namespace

ROUTINES(geqrf, geqrf)
ROUTINES(gebrd, gebrd)
TYPED(WITH_SIZE, orgqr, ungqr, orgqr)
TYPED(WITH_SIZE, ormqr, unmqr, ormqr)
TYPED(WITH_SIZE, sytrd, hetrd, sytrd)
TYPED(WITH_SIZE, orgtr, ungtr, orgtr)
WITH_SIZE(cusolverDnXgeqrf, any_geqrf)
