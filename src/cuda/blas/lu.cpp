// Batches of LU factorisations, and the solves and inverses that use them. Pivots count from 1, and may be absent.
#include <algorithm>

#include "arguments.hpp"
#include "openblas.hpp"
#include "work.hpp"

using namespace softwarp::blas;

namespace {

template <typename T>
void factorize(int n, T* a, int64_t lda, int* pivots) {
  for (int j = 0; j < n; ++j) {
    T* corner = a + j * lda + j;
    if (pivots != nullptr) {
      const int row = j + CBLAS_OF(T, isamax, idamax, icamax, izamax)(n - j, corner, 1);
      pivots[j] = row + 1;
      if (row != j) CBLAS(T, swap)(n, a + j, lda, a + row, lda);
    }
    const int rest = n - j - 1;
    if (rest == 0 || *corner == T{}) continue;
    for (int i = 1; i <= rest; ++i) corner[i] /= *corner;
    CBLAS_PAIR(T, ger, geru)(CblasColMajor, rest, rest, pass(T{-1}), corner + 1, 1, corner + lda, lda, corner + lda + 1,
                             lda);
  }
}

// The place of the first zero on the diagonal of U, counted from 1, or else 0.
template <typename T>
int singularity(int n, const T* lu, int64_t lda) {
  for (int j = 0; j < n; ++j) {
    if (lu[j * lda + j] == T{}) return j + 1;
  }
  return 0;
}

template <typename T>
void solve(CBLAS_TRANSPOSE operation, int n, int columns, const T* lu, int lda, const int* pivots, T* b, int ldb) {
  const auto exchange_row = [&](int j) {
    if (pivots == nullptr || pivots[j] <= j + 1 || pivots[j] > n) return;
    CBLAS(T, swap)(columns, b + j, ldb, b + pivots[j] - 1, ldb);
  };
  const auto divide = [&](CBLAS_UPLO fill) {
    CBLAS(T, trsm)(CblasColMajor, CblasLeft, fill, operation, fill == CblasLower ? CblasUnit : CblasNonUnit, n, columns,
                   pass(T{1}), lu, lda, b, ldb);
  };
  if (operation == CblasNoTrans) {
    for (int j = 0; j < n; ++j) exchange_row(j);
    divide(CblasLower);
    divide(CblasUpper);
  } else {
    divide(CblasUpper);
    divide(CblasLower);
    for (int j = n - 1; j >= 0; --j) exchange_row(j);
  }
}

template <typename Index>
Series<Index> pivots_of(const Handle& handle, Index* pivots, int n, int count) {
  if (pivots == nullptr) return pivots;
  require_matrix(handle, pivots, n, count, n, "the array of pivots");
  return {pivots, n};
}

template <typename T>
void getrf(const Handle& handle, int n, T* const* a, int lda, int* all_pivots, int* info, int count) {
  require_shape(n, count);
  require_leading(lda, n, "lda");
  if (n == 0 || count == 0) return;
  require_vector(handle, a, count, 1, "A");
  if (info != nullptr) require_vector(handle, info, count, 1, "info");
  const Series<int> pivots = pivots_of(handle, all_pivots, n, count);
  enqueue(handle, [=] {
    for (int i = 0; i < count; ++i) {
      factorize(n, a[i], lda, pivots[i]);
      if (info != nullptr) info[i] = singularity(n, a[i], lda);
    }
  });
}

// Here `info` is on the host, and gives the place of an illegal argument, negated.
template <typename T>
void getrs(const Handle& handle, cublasOperation_t trans, int n, int columns, const T* const* lu, int lda,
           const int* all_pivots, T* const* b, int ldb, int* info, int count) {
  require(info != nullptr, "info");
  *info = -1;
  const CBLAS_TRANSPOSE operation = to_cblas(trans);
  const int least = std::max(n, 1);
  *info = n < 0 ? -2 : columns < 0 ? -3 : lda < least ? -5 : ldb < least ? -8 : count < 0 ? -10 : 0;
  require(*info == 0, "a dimension");
  if (n == 0 || columns == 0 || count == 0) return;
  require_vector(handle, lu, count, 1, "A");
  require_vector(handle, b, count, 1, "B");
  const Series<const int> pivots = pivots_of(handle, all_pivots, n, count);
  enqueue(handle, [=] {
    for (int i = 0; i < count; ++i) solve(operation, n, columns, lu[i], lda, pivots[i], b[i], ldb);
  });
}

template <typename T>
void getri(const Handle& handle, int n, const T* const* lu, int lda, const int* all_pivots, T* const* c, int ldc,
           int* info, int count) {
  require_shape(n, count);
  require_leading(lda, n, "lda");
  require_leading(ldc, n, "ldc");
  if (n == 0 || count == 0) return;
  require_vector(handle, lu, count, 1, "A");
  require_vector(handle, c, count, 1, "C");
  require_vector(handle, info, count, 1, "info");
  const Series<const int> pivots = pivots_of(handle, all_pivots, n, count);
  enqueue(handle, [=] {
    for (int i = 0; i < count; ++i) {
      info[i] = singularity(n, lu[i], lda);
      for (int64_t j = 0; j < n; ++j) {
        std::fill_n(c[i] + j * ldc, n, T{});
        c[i][j * ldc + j] = 1;
      }
      solve(CblasNoTrans, n, n, lu[i], lda, pivots[i], c[i], ldc);
    }
  });
}

}  // namespace

ROUTINES(getrfBatched, 7, getrf)
ROUTINES(getrsBatched, 11, getrs)
ROUTINES(getriBatched, 9, getri)
