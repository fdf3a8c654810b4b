// LU factorisations, for cuBLAS and cuSOLVER. Pivots count from 1, and may be absent.
#pragma once

#include <algorithm>
#include <cstdint>

#include "shim/openblas.hpp"

namespace softwarp::shim {

// The place of the first zero on a diagonal, counted from 1, or else 0.
template <typename T>
int singularity(int n, const T* triangle, int64_t ld) {
  for (int j = 0; j < n; ++j) {
    if (triangle[j * ld + j] == T{}) return j + 1;
  }
  return 0;
}

// Returns the singularity of U.
template <typename T>
int factorize_lu(int m, int n, T* a, int lda, int* pivots) {
  const int steps = std::min(m, n);
  int info = 0;
  if (pivots != nullptr) fortran<T>("getrf", m, n, a, lda, pivots, &info);
  for (int j = 0; pivots == nullptr && j < steps; ++j) {
    T* corner = a + j * int64_t{lda} + j;
    if (*corner == T{}) continue;
    for (int i = 1; i < m - j; ++i) corner[i] /= *corner;
    fortran<T>(kIsComplex<T> ? "geru" : "ger", m - j - 1, n - j - 1, T{-1}, corner + 1, 1, corner + lda, lda,
               corner + lda + 1, lda);
  }
  return singularity(steps, a, lda);
}

template <typename T, typename Pivot>
void solve_lu(char operation, int n, int columns, const T* lu, int lda, const Pivot* pivots, T* b, int ldb) {
  const auto exchange_row = [&](int j) {
    if (pivots == nullptr || pivots[j] < 1 || pivots[j] == j + 1 || pivots[j] > n) return;
    fortran<T>("swap", columns, b + j, ldb, b + pivots[j] - 1, ldb);
  };
  const auto divide = [&](char fill) {
    fortran<T>("trsm", 'L', fill, operation, fill == 'L' ? 'U' : 'N', n, columns, T{1}, lu, lda, b, ldb);
  };
  if (operation == 'N') {
    for (int j = 0; j < n; ++j) exchange_row(j);
    divide('L');
    divide('U');
  } else {
    divide('U');
    divide('L');
    for (int j = n - 1; j >= 0; --j) exchange_row(j);
  }
}

}  // namespace softwarp::shim
