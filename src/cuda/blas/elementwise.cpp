// Sums of matrices and their scaling by a diagonal, which cuBLAS adds to BLAS.
#include <utility>

#include "api.hpp"

using namespace softwarp::blas;

namespace {

// One of the two terms of GEAM. With a factor of zero its matrix need not exist.
template <typename T>
class Term {
 public:
  Term(Work& work, cublasOperation_t operation, int m, int n, const T* factor, const T* matrix, int ld, const T* result,
       int ldc)
      : factor_(work, "a factor", factor), operation_(letter(operation, "an operation")), matrix_(matrix), ld_(ld) {
    if (operation_ != 'N') std::swap(m, n);
    require_leading(ld, m, "a leading dimension");
    require(matrix == nullptr || matrix != result || (operation_ == 'N' && ld == ldc), "C, which is also an operand,");
    const bool may_be_absent = matrix == nullptr && work.handle().has_scalars_on_device;
    if (!may_be_absent) factor_.multiplies(work, "an operand", matrix, {m, n, ld});
  }

  auto reader() const {
    return [this, factor = factor_.get()](size_t row, size_t column) {
      if (factor == T{} || matrix_ == nullptr) return T{};
      const T element = matrix_[operation_ == 'N' ? column * ld_ + row : row * ld_ + column];
      if constexpr (kIsComplex<T>) {
        if (operation_ == 'C') return factor * std::conj(element);
      }
      return factor * element;
    };
  }

 private:
  Scalar<T> factor_;
  char operation_;
  const T* matrix_;
  size_t ld_;
};

template <typename T>
void geam(const Handle& handle, cublasOperation_t a_operation, cublasOperation_t b_operation, int m, int n,
          const T* alpha, const T* a, int lda, const T* beta, const T* b, int ldb, T* c, int ldc) {
  require_shape(m, n);
  require_leading(ldc, m, "ldc");
  Work work(handle);
  const Term<T> first(work, a_operation, m, n, alpha, a, lda, c, ldc);
  const Term<T> second(work, b_operation, m, n, beta, b, ldb, c, ldc);
  if (m == 0 || n == 0) return;
  work.writes("C", c, {m, n, ldc});
  work.submit([=] {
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
  const bool scales_rows = letter(side) == 'L';
  require_shape(m, n);
  require_leading(lda, m, "lda");
  require_leading(ldc, m, "ldc");
  if (m == 0 || n == 0) return;
  const int length = scales_rows ? m : n;
  Work work(handle);
  work.reads("A", a, {m, n, lda});
  work.reads("x", x, strided(length, incx));
  work.writes("C", c, {m, n, ldc});
  const T* first = incx < 0 ? x - (length - int64_t{1}) * incx : x;
  work.submit([=] {
    for (int64_t column = 0; column < n; ++column) {
      for (int64_t row = 0; row < m; ++row) {
        c[column * ldc + row] = a[column * lda + row] * first[(scales_rows ? row : column) * incx];
      }
    }
  });
}

}  // namespace

ROUTINES(geam, geam)
ROUTINES(dgmm, dgmm)
