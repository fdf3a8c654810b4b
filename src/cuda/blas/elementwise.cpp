// Sums of matrices and their scaling by a diagonal, which cuBLAS adds to BLAS.
#include <utility>

#include "arguments.hpp"
#include "work.hpp"

using namespace softwarp::blas;

namespace {

// One of the two terms of GEAM. With a factor of zero its matrix need not exist.
template <typename T>
class Term {
 public:
  Term(const Handle& handle, cublasOperation_t operation, int m, int n, const T* factor, const T* matrix, int ld,
       const T* result, int ldc)
      : factor_(handle, factor, "a factor"), operation_(to_cblas(operation, "an operation")), matrix_(matrix), ld_(ld) {
    if (operation_ != CblasNoTrans) std::swap(m, n);
    require_leading(ld, m, "a leading dimension");
    require(matrix == nullptr || matrix != result || (operation_ == CblasNoTrans && ld == ldc),
            "C, which is also an operand,");
    const bool may_be_absent = matrix == nullptr && handle.pointer_mode == CUBLAS_POINTER_MODE_DEVICE;
    if (m == 0 || n == 0 || factor_.known_to_be_zero() || may_be_absent) return;
    require_matrix(handle, matrix, m, n, ld, "an operand");
  }

  auto reader() const {
    return [*this, factor = factor_.get()](size_t row, size_t column) {
      if (factor == T{} || matrix_ == nullptr) return T{};
      const T element = matrix_[operation_ == CblasNoTrans ? column * ld_ + row : row * ld_ + column];
      if constexpr (kIsComplex<T>) {
        if (operation_ == CblasConjTrans) return factor * std::conj(element);
      }
      return factor * element;
    };
  }

 private:
  Scalar<T> factor_;
  CBLAS_TRANSPOSE operation_;
  const T* matrix_;
  size_t ld_;
};

template <typename T>
void geam(const Handle& handle, cublasOperation_t a_operation, cublasOperation_t b_operation, int m, int n,
          const T* alpha, const T* a, int lda, const T* beta, const T* b, int ldb, T* c, int ldc) {
  require_shape(m, n);
  require_leading(ldc, m, "ldc");
  const Term<T> first(handle, a_operation, m, n, alpha, a, lda, c, ldc);
  const Term<T> second(handle, b_operation, m, n, beta, b, ldb, c, ldc);
  if (m == 0 || n == 0) return;
  require_matrix(handle, c, m, n, ldc, "C");
  enqueue(handle, [=] {
    const auto left = first.reader();
    const auto right = second.reader();
    for (int64_t column = 0; column < n; ++column) {
      for (int64_t row = 0; row < m; ++row) c[column * ldc + row] = left(row, column) + right(row, column);
    }
  });
}

template <typename T>
void dgmm(const Handle& handle, cublasSideMode_t side, int m, int n, const T* a, int lda, const T* x, int incx, T* c,
          int ldc) {
  const bool scales_rows = to_cblas(side) == CblasLeft;
  require_shape(m, n);
  require_leading(lda, m, "lda");
  require_leading(ldc, m, "ldc");
  if (m == 0 || n == 0) return;
  const int length = scales_rows ? m : n;
  require_matrix(handle, a, m, n, lda, "A");
  require_vector(handle, x, length, incx, "x");
  require_matrix(handle, c, m, n, ldc, "C");
  const T* first = incx < 0 ? x + vector_span(length, incx) - 1 : x;
  enqueue(handle, [=] {
    for (int64_t column = 0; column < n; ++column) {
      for (int64_t row = 0; row < m; ++row) {
        c[column * ldc + row] = a[column * lda + row] * first[(scales_rows ? row : column) * incx];
      }
    }
  });
}

}  // namespace

ROUTINES(geam, 13, geam)
ROUTINES(dgmm, 10, dgmm)
