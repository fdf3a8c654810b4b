// Batches of LU and QR factorisations, and the solves and inverses that use them.
#include <vector>

#include "api.hpp"
#include "shim/lu.hpp"

using namespace softwarp::blas;

namespace {

// They may be absent.
Place pivots_of(const int* pivots, int n, int count) { return {pivots, pivots ? count : 0, pivots ? n : 0}; }

template <typename T>
void getrf(const Handle& handle, int n, T* const* a, int lda, int* all_pivots, int* info, int count) {
  require_shape(n, count);
  require_leading(lda, n, "lda");
  if (n == 0 || count == 0) return;
  const Place pivots = pivots_of(all_pivots, n, count);
  Work work(handle);
  work.updates("A", {a, count}, {n, n, lda});
  work.writes("the array of pivots", pivots, {n});
  if (all_pivots != nullptr || info != nullptr) work.writes("info", info, {count});
  work.submit([=] {
    for (int i = 0; i < count; ++i) {
      const int outcome = factorize_lu(n, n, a[i], lda, pivots.at<int>(i));
      if (info != nullptr) info[i] = outcome;
    }
  });
}

// For an `info` on the host, which gives the place of the first illegal argument, negated.
void check_arguments(int* info, std::initializer_list<std::pair<int, bool>> legal) {
  on_host(info, "info") = 0;
  for (const auto& [place, is_legal] : legal) {
    if (!is_legal) *info = -place;
    require(is_legal, "an option or a dimension");
  }
}

template <typename T>
void getrs(const Handle& handle, Operation trans, int n, int columns, const T* const* lu, int lda,
           const int* all_pivots, T* const* b, int ldb, int* info, int count) {
  const int least = std::max(n, 1);
  check_arguments(info, {{1, trans >= 0 && trans <= CUBLAS_OP_C},
                         {2, n >= 0},
                         {3, columns >= 0},
                         {5, lda >= least},
                         {8, ldb >= least},
                         {10, count >= 0}});
  if (n == 0 || columns == 0 || count == 0) return;
  const Place pivots = pivots_of(all_pivots, n, count);
  Work work(handle);
  work.reads("A", {lu, count}, {n, n, lda});
  work.reads("the array of pivots", pivots, {n});
  work.updates("B", {b, count}, {n, columns, ldb});
  work.submit([=] {
    for (int i = 0; i < count; ++i) solve_lu(letter(trans), n, columns, lu[i], lda, pivots.at<int>(i), b[i], ldb);
  });
}

template <typename T>
int invert(int n, const T* lu, int lda, const int* pivots, T* inverse, int ld) {
  fortran<T>("laset", 'A', n, n, T{}, T{1}, inverse, ld);
  solve_lu('N', n, n, lu, lda, pivots, inverse, ld);
  return singularity(n, lu, lda);
}

void name_inversion(Work& work, int n, const Place& a, int lda, const Place& c, int ldc, int* info) {
  require_shape(n, a.count);
  require_leading(lda, n, "lda");
  require_leading(ldc, n, "ldc");
  work.reads("A", a, {n, n, lda});
  work.writes("the inverse", c, {n, n, ldc});
  if (n > 0) work.writes("info", info, {a.count});
}

template <typename T>
void getri(const Handle& handle, int n, const T* const* lu, int lda, const int* all_pivots, T* const* c, int ldc,
           int* info, int count) {
  const Place pivots = pivots_of(all_pivots, n, count);
  Work work(handle);
  name_inversion(work, n, {lu, count}, lda, {c, count}, ldc, info);
  work.reads("the array of pivots", pivots, {n});
  if (n == 0) return;
  work.submit([=] {
    for (int i = 0; i < count; ++i) info[i] = invert(n, lu[i], lda, pivots.at<int>(i), c[i], ldc);
  });
}

template <typename T>
void matinv(const Handle& handle, int n, const T* const* a, int lda, T* const* c, int ldc, int* info, int count) {
  constexpr int kLargest = 32;
  require(n <= kLargest, "n");
  Work work(handle);
  name_inversion(work, n, {a, count}, lda, {c, count}, ldc, info);
  if (n == 0) return;
  work.submit([=] {
    std::vector<T> lu(kLargest * kLargest);
    int pivots[kLargest];
    for (int i = 0; i < count; ++i) {
      fortran<T>("lacpy", 'A', n, n, a[i], lda, lu.data(), n);
      factorize_lu(n, n, lu.data(), n, pivots);
      info[i] = invert(n, lu.data(), n, pivots, c[i], ldc);
    }
  });
}

template <typename T>
void geqrf(const Handle& handle, int m, int n, T* const* a, int lda, T* const* tau, int* info, int count) {
  check_arguments(info, {{1, m >= 0}, {2, n >= 0}, {4, lda >= std::max(m, 1)}, {7, count >= 0}});
  if (m == 0 || n == 0) return;
  Work work(handle);
  work.updates("A", {a, count}, {m, n, lda});
  work.writes("Tau", {tau, count}, {std::min(m, n)});
  work.submit([=] {
    for (int i = 0; i < count; ++i) lapack_with_workspace<T>("geqrf", m, n, a[i], lda, tau[i]);
  });
}

template <typename T>
void gels(const Handle& handle, Operation trans, int m, int n, int columns, T* const* a, int lda, T* const* c, int ldc,
          int* info, int* outcomes, int count) {
  const int least = std::max(m, 1);
  check_arguments(
      info, {{2, m >= 0}, {3, n >= 0}, {4, columns >= 0}, {6, lda >= least}, {8, ldc >= least}, {11, count >= 0}});
  if (trans != CUBLAS_OP_N || m < n) unsupported("a transposed or underdetermined system");
  if (n == 0 || columns == 0) return;
  Work work(handle);
  work.updates("A", {a, count}, {m, n, lda});
  work.updates("C", {c, count}, {m, columns, ldc});
  if (outcomes != nullptr) work.writes("devInfoArray", outcomes, {count});
  work.submit([=] {
    for (int i = 0; i < count; ++i) {
      const int outcome = lapack_with_workspace<T>("gels", 'N', m, n, columns, a[i], lda, c[i], ldc);
      if (outcomes != nullptr) outcomes[i] = outcome;
    }
  });
}

}  // namespace

ENTRIES(getrfBatched, getrf)
ENTRIES(getrsBatched, getrs)
ENTRIES(getriBatched, getri)
ENTRIES(matinvBatched, matinv)
ENTRIES(geqrfBatched, geqrf)
ENTRIES(gelsBatched, gels)
