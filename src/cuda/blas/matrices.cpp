// Levels 2 and 3, apart from GEMM.
#include <algorithm>

#include "api.hpp"
#include "openblas.hpp"

using namespace softwarp::blas;

namespace {

void require_shape(int m, int n) {
  require(m >= 0, "m");
  require(n >= 0, "n");
}

void require_leading(int ld, int rows, std::string_view argument) { require(ld >= std::max(rows, 1), argument); }

template <typename T>
void gemv(const Handle& handle, cublasOperation_t operation, int m, int n, const T* alpha_pointer, const T* a, int lda,
          const T* x, int incx, const T* beta_pointer, T* y, int incy) {
  const bool transposed = transposes(operation, "trans");
  require_shape(m, n);
  require_leading(lda, m, "lda");
  require(incx != 0, "incx");
  require(incy != 0, "incy");
  if (m == 0 || n == 0) return;
  const Scalar alpha(handle, alpha_pointer, "alpha");
  const Scalar beta(handle, beta_pointer, "beta");
  require_matrix(handle, a, m, n, lda, "A");
  require_vector(handle, x, transposed ? m : n, incx, "x");
  require_vector(handle, y, transposed ? n : m, incy, "y");
  enqueue(handle, [=] {
    CBLAS(T, gemv)(CblasColMajor, cblas_operation(transposed), m, n, alpha.get(), a, lda, x, incx, beta.get(), y, incy);
  });
}

template <typename T>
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
  enqueue(handle, [=] { CBLAS(T, ger)(CblasColMajor, m, n, alpha.get(), x, incx, y, incy, a, lda); });
}

// A triangular system with many right-hand sides, checked.
class Triangular {
 public:
  Triangular(cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t operation, cublasDiagType_t diagonal,
             int m, int n, int lda, int ldb)
      : side_(side == CUBLAS_SIDE_LEFT ? CblasLeft : CblasRight),
        fill_(fill == CUBLAS_FILL_MODE_LOWER ? CblasLower : CblasUpper),
        operation_(cblas_operation(transposes(operation, "trans"))),
        diagonal_(diagonal == CUBLAS_DIAG_UNIT ? CblasUnit : CblasNonUnit),
        m_(m),
        n_(n),
        lda_(lda),
        ldb_(ldb) {
    require(side == CUBLAS_SIDE_LEFT || side == CUBLAS_SIDE_RIGHT, "side");
    require(fill == CUBLAS_FILL_MODE_LOWER || fill == CUBLAS_FILL_MODE_UPPER, "uplo");
    require(diagonal == CUBLAS_DIAG_UNIT || diagonal == CUBLAS_DIAG_NON_UNIT, "diag");
    require_shape(m, n);
    require_leading(lda, order(), "lda");
    require_leading(ldb, m, "ldb");
  }

  int order() const { return side_ == CblasLeft ? m_ : n_; }

  template <typename T>
  void solve(const Scalar& alpha, const T* a, T* b) const {
    CBLAS(T, trsm)(CblasColMajor, side_, fill_, operation_, diagonal_, m_, n_, alpha.get(), a, lda_, b, ldb_);
  }

 private:
  CBLAS_SIDE side_;
  CBLAS_UPLO fill_;
  CBLAS_TRANSPOSE operation_;
  CBLAS_DIAG diagonal_;
  int m_, n_, lda_, ldb_;
};

template <typename T>
void trsm(const Handle& handle, cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t operation,
          cublasDiagType_t diagonal, int m, int n, const T* alpha_pointer, const T* a, int lda, T* b, int ldb) {
  const Triangular system(side, fill, operation, diagonal, m, n, lda, ldb);
  if (m == 0 || n == 0) return;
  const Scalar alpha(handle, alpha_pointer, "alpha");
  if (!alpha.known_to_be_zero()) require_matrix(handle, a, system.order(), system.order(), lda, "A");
  require_matrix(handle, b, m, n, ldb, "B");
  enqueue(handle, [=] { system.solve(alpha, a, b); });
}

template <typename T>
void trsm_batched(const Handle& handle, cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t operation,
                  cublasDiagType_t diagonal, int m, int n, const T* alpha_pointer, const T* const* a, int lda,
                  T* const* b, int ldb, int count) {
  const Triangular system(side, fill, operation, diagonal, m, n, lda, ldb);
  require(count >= 0, "batchCount");
  if (m == 0 || n == 0 || count == 0) return;
  const Scalar alpha(handle, alpha_pointer, "alpha");
  require_vector(handle, a, count, 1, "A");
  require_vector(handle, b, count, 1, "B");
  enqueue(handle, [=] {
    for (int i = 0; i < count; ++i) system.solve(alpha, a[i], b[i]);
  });
}

// One of the two terms of GEAM. With a factor of zero its matrix need not exist.
template <typename T>
class Term {
 public:
  Term(const Handle& handle, cublasOperation_t operation, int m, int n, const T* factor, const T* matrix, int ld,
       const T* result, int ldc)
      : factor_(handle, factor, "a factor"),
        transposed_(transposes(operation, "an operation")),
        matrix_(matrix),
        ld_(ld) {
    if (transposed_) std::swap(m, n);
    require_leading(ld, m, "a leading dimension");
    require(matrix != result || (!transposed_ && ld == ldc), "C, which is also an operand,");
    if (m > 0 && n > 0 && matrix != nullptr && !factor_.known_to_be_zero()) {
      require_matrix(handle, matrix, m, n, ld, "an operand");
    }
  }

  auto reader() const {
    return [*this, factor = static_cast<T>(factor_.get())](size_t row, size_t column) {
      if (factor == 0 || matrix_ == nullptr) return T{0};
      return factor * matrix_[transposed_ ? row * ld_ + column : column * ld_ + row];
    };
  }

 private:
  Scalar factor_;
  bool transposed_;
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

}  // namespace

REAL_ROUTINE(gemv_v2, 12, gemv)
REAL_ROUTINE(ger_v2, 10, ger)
REAL_ROUTINE(trsm_v2, 12, trsm)
REAL_ROUTINE(trsmBatched, 13, trsm_batched)
REAL_ROUTINE(geam, 13, geam)
