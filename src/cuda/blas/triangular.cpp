// Products with triangular matrices, and the solves that undo them.
#include <algorithm>

#include "arguments.hpp"
#include "openblas.hpp"
#include "work.hpp"

using namespace softwarp::blas;

namespace {

// A triangular matrix beside a general one of m rows and n columns, checked.
class Triangle {
 public:
  Triangle(cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t operation, cublasDiagType_t diagonal, int m,
           int n, int lda)
      : side_(to_cblas(side)),
        fill_(to_cblas(fill)),
        operation_(to_cblas(operation)),
        diagonal_(to_cblas(diagonal)),
        m_(m),
        n_(n),
        lda_(lda) {
    require_shape(m, n);
    require_leading(lda, order(), "lda");
  }

  size_t span() const { return matrix_span(order(), order(), lda_); }

  template <typename T>
  void apply_to_matrix(auto routine, T alpha, const T* a, T* b, int ldb) const {
    routine(CblasColMajor, side_, fill_, operation_, diagonal_, m_, n_, pass(alpha), a, lda_, b, ldb);
  }

  template <typename T>
  void apply_to_vector(auto routine, const T* a, T* x, int incx) const {
    routine(CblasColMajor, fill_, operation_, diagonal_, m_, a, lda_, x, incx);
  }

 private:
  int order() const { return side_ == CblasLeft ? m_ : n_; }

  CBLAS_SIDE side_;
  CBLAS_UPLO fill_;
  CBLAS_TRANSPOSE operation_;
  CBLAS_DIAG diagonal_;
  int m_, n_, lda_;
};

// The operands are pointers for one system, and lists of them for a batch.
template <typename T>
void trsm(const Handle& handle, cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t operation,
          cublasDiagType_t diagonal, int m, int n, const T* alpha_pointer, auto a_operand, int lda, auto b_operand,
          int ldb, int count = 1) {
  const Triangle triangle(side, fill, operation, diagonal, m, n, lda);
  require_leading(ldb, m, "ldb");
  require(count >= 0, "batchCount");
  if (m == 0 || n == 0 || count == 0) return;
  const Scalar alpha(handle, alpha_pointer, "alpha");
  const Series<const T> a(a_operand);
  const Series<T> b(b_operand);
  if (!alpha.known_to_be_zero()) a.require_reachable(handle, count, triangle.span(), "A");
  b.require_reachable(handle, count, matrix_span(m, n, ldb), "B");
  enqueue(handle, [=] {
    const T factor = alpha.get();
    for (int i = 0; i < count; ++i) {
      triangle.apply_to_matrix<T>(CBLAS(T, trsm), factor, factor == T{} ? nullptr : a[i], b[i], ldb);
    }
  });
}

// Unlike that of BLAS, this one has a result of its own, which may be B.
template <typename T>
void trmm(const Handle& handle, cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t operation,
          cublasDiagType_t diagonal, int m, int n, const T* alpha_pointer, const T* a, int lda, const T* b, int ldb,
          T* c, int ldc) {
  const Triangle triangle(side, fill, operation, diagonal, m, n, lda);
  require_leading(ldb, m, "ldb");
  require_leading(ldc, m, "ldc");
  if (m == 0 || n == 0) return;
  const Scalar alpha(handle, alpha_pointer, "alpha");
  if (!alpha.known_to_be_zero()) {
    require_on_device(handle, a, triangle.span() * sizeof(T), "A");
    require_matrix(handle, b, m, n, ldb, "B");
  }
  require_matrix(handle, c, m, n, ldc, "C");
  enqueue(handle, [=] {
    const T factor = alpha.get();
    if (b != c && factor != T{}) {
      for (int64_t column = 0; column < n; ++column) std::copy_n(b + column * ldb, m, c + column * ldc);
    }
    triangle.apply_to_matrix(CBLAS(T, trmm), factor, a, c, ldc);
  });
}

enum class Action : uint8_t { Multiply, Solve };

template <Action action, typename T>
void on_vector(const Handle& handle, cublasFillMode_t fill, cublasOperation_t operation, cublasDiagType_t diagonal,
               int n, const T* a, int lda, T* x, int incx) {
  const Triangle triangle(CUBLAS_SIDE_LEFT, fill, operation, diagonal, n, 1, lda);
  require(incx != 0, "incx");
  if (n == 0) return;
  require_on_device(handle, a, triangle.span() * sizeof(T), "A");
  require_vector(handle, x, n, incx, "x");
  const auto routine = action == Action::Solve ? CBLAS(T, trsv) : CBLAS(T, trmv);
  enqueue(handle, [=] { triangle.apply_to_vector(routine, a, x, incx); });
}

}  // namespace

ROUTINES(trsm_v2, 12, trsm)
ROUTINES(trsmBatched, 13, trsm)
ROUTINES(trmm_v2, 14, trmm)
ROUTINES(trsv_v2, 9, on_vector<Action::Solve>)
ROUTINES(trmv_v2, 9, on_vector<Action::Multiply>)
