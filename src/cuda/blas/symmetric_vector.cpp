// Level 2 for symmetric and Hermitian matrices, of which one triangle is stored.
#include "vector.hpp"

using namespace softwarp::blas;

namespace {

struct Routine {
  const char* name;
  Storage storage;
};

template <typename T>
void multiply(Routine routine, const Handle& handle, Fill uplo, int n, int bands, const T* alpha_pointer, const T* a,
              int lda, const T* x, int incx, const T* beta_pointer, T* y, int incy) {
  const char fill = letter(uplo);
  const Shape shape = triangle_shape(routine.storage, n, bands, lda);
  require_increments(incx, incy);
  if (n == 0) return;
  Work work(handle);
  const Scalar alpha(work, "alpha", alpha_pointer);
  const Scalar beta(work, "beta", beta_pointer);
  alpha.multiplies(work, "A", a, shape);
  alpha.multiplies(work, "x", x, strided(n, incx));
  beta.scales(work, "y", y, strided(n, incy));
  work.submit([=] {
    const auto call = [&](auto... matrix) {
      fortran<T>(routine.name, fill, n, matrix..., x, incx, beta.get(), y, incy);
    };
    switch (routine.storage) {
      case Storage::Full: return call(alpha.get(), a, lda);
      case Storage::Band: return call(bands, alpha.get(), a, lda);
      case Storage::Packed: return call(alpha.get(), a);
    }
  });
}

template <bool is_hermitian, typename T>
void symv(const Handle& handle, Fill uplo, int n, const T* alpha, auto... rest) {
  multiply({is_hermitian ? "hemv" : "symv", Storage::Full}, handle, uplo, n, 0, alpha, rest...);
}

template <typename T>
void sbmv(const Handle& handle, Fill uplo, int n, int bands, const T* alpha, auto... rest) {
  multiply({kIsComplex<T> ? "hbmv" : "sbmv", Storage::Band}, handle, uplo, n, bands, alpha, rest...);
}

template <typename T>
void spmv(const Handle& handle, Fill uplo, int n, const T* alpha, const T* a, auto... rest) {
  multiply({kIsComplex<T> ? "hpmv" : "spmv", Storage::Packed}, handle, uplo, n, 0, alpha, a, 0, rest...);
}

// A packed matrix has no leading dimension.
template <typename... Ld>
Shape updated_shape(int n, Ld... lda) {
  return triangle_shape(sizeof...(lda) == 0 ? Storage::Packed : Storage::Full, n, 0, (lda + ... + 0));
}

// The Hermitian update is the one with a real factor and complex elements.
template <typename Factor, typename T, typename... Ld>
void rank_one(const Handle& handle, Fill uplo, int n, const Factor* alpha_pointer, const T* x, int incx, T* a,
              Ld... lda) {
  constexpr const char* kNames[][2] = {{"spr", "syr"}, {"hpr", "her"}};
  const char* name = kNames[!std::is_same_v<Factor, T>][sizeof...(lda)];
  const char fill = letter(uplo);
  const Shape shape = updated_shape(n, lda...);
  require_increments(incx);
  if (n == 0) return;
  Work work(handle);
  const Scalar alpha(work, "alpha", alpha_pointer);
  alpha.multiplies(work, "x", x, strided(n, incx));
  work.updates("A", a, shape);
  work.submit([=] { fortran<T>(name, fill, n, alpha.get(), x, incx, a, lda...); });
}

// BLAS has no symmetric update of rank two for complex vectors, but it has one for matrices.
template <typename T>
void complex_syr2(char fill, int n, T alpha, const T* x, int incx, const T* y, int incy, T* a, int lda = 0) {
  std::vector<T> columns(2 * size_t(n));
  fortran<T>("copy", n, x, incx, &columns[0], 1);
  fortran<T>("copy", n, y, incy, &columns[n], 1);
  fortran<T>("syr2k", fill, 'N', n, 1, alpha, &columns[0], n, &columns[n], n, T{1}, a, lda);
}

template <bool is_hermitian, typename T, typename... Ld>
void rank_two(const Handle& handle, Fill uplo, int n, const T* alpha_pointer, const T* x, int incx, const T* y,
              int incy, T* a, Ld... lda) {
  constexpr const char* kNames[][2] = {{"spr2", "syr2"}, {"hpr2", "her2"}};
  const char* name = kNames[is_hermitian][sizeof...(lda)];
  const char fill = letter(uplo);
  const Shape shape = updated_shape(n, lda...);
  require_increments(incx, incy);
  if (n == 0) return;
  Work work(handle);
  const Scalar alpha(work, "alpha", alpha_pointer);
  alpha.multiplies(work, "x", x, strided(n, incx));
  alpha.multiplies(work, "y", y, strided(n, incy));
  work.updates("A", a, shape);
  work.submit([=] {
    if (alpha.get() == T{}) return;
    if (kIsComplex<T> && !is_hermitian) return complex_syr2(fill, n, alpha.get(), x, incx, y, incy, a, lda...);
    fortran<T>(name, fill, n, alpha.get(), x, incx, y, incy, a, lda...);
  });
}

}  // namespace

ROUTINES(symv_v2, symv<false>)
COMPLEX_ROUTINES(hemv_v2, symv<true>)
REAL_ROUTINES(sbmv_v2, sbmv)
COMPLEX_ROUTINES(hbmv_v2, sbmv)
REAL_ROUTINES(spmv_v2, spmv)
COMPLEX_ROUTINES(hpmv_v2, spmv)
ROUTINES(syr_v2, rank_one)
COMPLEX_ROUTINES(her_v2, rank_one)
REAL_ROUTINES(spr_v2, rank_one)
COMPLEX_ROUTINES(hpr_v2, rank_one)
ROUTINES(syr2_v2, rank_two<false>)
COMPLEX_ROUTINES(her2_v2, rank_two<true>)
REAL_ROUTINES(spr2_v2, rank_two<false>)
COMPLEX_ROUTINES(hpr2_v2, rank_two<true>)
