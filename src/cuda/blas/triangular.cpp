// Products with triangular matrices, the solves that undo them, and their packing.
#include "api.hpp"

using namespace softwarp::blas;

namespace {

using Diagonal = cublasDiagType_t;

// A triangular matrix beside a general one of m rows and n columns, checked.
struct Triangle {
  Triangle(cublasSideMode_t side_mode, Fill uplo, Operation trans, Diagonal diag, int m, int n, int lda)
      : side(letter(side_mode)),
        fill(letter(uplo)),
        operation(letter(trans)),
        diagonal(letter(diag)),
        m(m),
        n(n),
        shape(triangle_shape(Storage::Full, side == 'L' ? m : n, 0, lda)) {}

  template <typename T>
  void apply(const char* routine, T alpha, const T* a, T* b, int ldb) const {
    fortran<T>(routine, side, fill, operation, diagonal, m, n, alpha, a, int(shape.ld), b, ldb);
  }

  char side, fill, operation, diagonal;
  int m, n;
  Shape shape;
};

template <typename T>
void solve_batch(const Handle& handle, const Triangle& triangle, const T* alpha_pointer, const Place& a, const Place& b,
                 int ldb) {
  const Shape b_shape = shape_before('N', triangle.m, triangle.n, ldb, "ldb");
  require(b.count >= 0, "batchCount");
  if (triangle.m == 0 || triangle.n == 0 || b.count == 0) return;
  Work work(handle);
  const Scalar alpha(work, "alpha", alpha_pointer);
  alpha.multiplies(work, "A", a, triangle.shape);
  alpha.scales(work, "B", b, b_shape);
  work.submit([=] {
    const T factor = alpha.get();
    for (int i = 0; i < b.count; ++i)
      triangle.apply<T>("trsm", factor, factor == T{} ? nullptr : a.at<T>(i), b.at<T>(i), ldb);
  });
}

// The operands are pointers for one system, and lists of them for a batch.
template <typename T>
void trsm(const Handle& handle, cublasSideMode_t side, Fill fill, Operation operation, Diagonal diagonal, int m, int n,
          const T* alpha, auto a, int lda, auto b, int ldb, int count = 1) {
  solve_batch(handle, {side, fill, operation, diagonal, m, n, lda}, alpha, {a, count}, {b, count}, ldb);
}

// Unlike that of BLAS, this one has a result of its own, which may be B.
template <typename T>
void trmm(const Handle& handle, cublasSideMode_t side, Fill fill, Operation operation, Diagonal diagonal, int m, int n,
          const T* alpha_pointer, const T* a, int lda, const T* b, int ldb, T* c, int ldc) {
  const Triangle triangle(side, fill, operation, diagonal, m, n, lda);
  const Shape b_shape = shape_before('N', m, n, ldb, "ldb");
  const Shape c_shape = shape_before('N', m, n, ldc, "ldc");
  if (m == 0 || n == 0) return;
  Work work(handle);
  const Scalar alpha(work, "alpha", alpha_pointer);
  alpha.multiplies(work, "A", a, triangle.shape);
  alpha.multiplies(work, "B", b, b_shape);
  work.writes("C", c, c_shape);
  work.submit([=] {
    const T factor = alpha.get();
    if (b != c && factor != T{}) fortran<T>("lacpy", 'A', m, n, b, ldb, c, ldc);
    triangle.apply("trmm", factor, a, c, ldc);
  });
}

enum Action : uint8_t { kMultiply, kSolve };

template <typename T>
void on_vector(Action action, Storage storage, const Handle& handle, Fill uplo, Operation trans, Diagonal diag, int n,
               int bands, const T* a, int lda, T* x, int incx) {
  const char fill = letter(uplo);
  const char operation = letter(trans);
  const char diagonal = letter(diag);
  const Shape shape = triangle_shape(storage, n, bands, lda);
  require_increments(incx);
  if (n == 0) return;
  Work work(handle);
  work.reads("A", a, shape);
  work.updates("x", x, strided(n, incx));
  work.submit([=] {
    const auto call = [&](const char* multiply, const char* solve, auto... matrix) {
      fortran<T>(action == kSolve ? solve : multiply, fill, operation, diagonal, n, matrix..., x, incx);
    };
    switch (storage) {
      case Storage::Full: return call("trmv", "trsv", a, lda);
      case Storage::Band: return call("tbmv", "tbsv", bands, a, lda);
      case Storage::Packed: return call("tpmv", "tpsv", a);
    }
  });
}

template <Action action>
void full(const Handle& handle, Fill fill, Operation operation, Diagonal diagonal, int n, auto... rest) {
  on_vector(action, Storage::Full, handle, fill, operation, diagonal, n, 0, rest...);
}

template <Action action>
void banded(const Handle& handle, auto... rest) {
  on_vector(action, Storage::Band, handle, rest...);
}

template <Action action>
void packed(const Handle& handle, Fill fill, Operation operation, Diagonal diagonal, int n, auto a, auto x, int incx) {
  on_vector(action, Storage::Packed, handle, fill, operation, diagonal, n, 0, a, 0, x, incx);
}

template <typename T>
void unpack(const Handle& handle, Fill uplo, int n, const T* from, T* a, int lda) {
  const char fill = letter(uplo);
  Work work(handle);
  work.writes("A", a, triangle_shape(Storage::Full, n, 0, lda));
  work.reads("AP", from, triangle_shape(Storage::Packed, n, 0, 0));
  work.submit([=] {
    int info = 0;
    fortran<T>("tpttr", fill, n, from, a, lda, &info);
  });
}

template <typename T>
void pack(const Handle& handle, Fill uplo, int n, const T* a, int lda, T* to) {
  const char fill = letter(uplo);
  Work work(handle);
  work.reads("A", a, triangle_shape(Storage::Full, n, 0, lda));
  work.writes("AP", to, triangle_shape(Storage::Packed, n, 0, 0));
  work.submit([=] {
    int info = 0;
    fortran<T>("trttp", fill, n, a, lda, to, &info);
  });
}

}  // namespace

ROUTINES(trsm_v2, trsm)
ROUTINES(trsmBatched, trsm)
ROUTINES(trmm_v2, trmm)
ROUTINES(trsv_v2, full<kSolve>)
ROUTINES(trmv_v2, full<kMultiply>)
ROUTINES(tbsv_v2, banded<kSolve>)
ROUTINES(tbmv_v2, banded<kMultiply>)
ROUTINES(tpsv_v2, packed<kSolve>)
ROUTINES(tpmv_v2, packed<kMultiply>)
ENTRIES(tpttr, unpack)
ENTRIES(trttp, pack)
