// Cholesky's and LU factorisations, and what uses them.
#include "api.hpp"
#include "shim/lu.hpp"

using namespace softwarp::solver;

namespace {

template <typename T, typename... Args>
int lapack(const char* name, const Args&... args) {
  int info = 0;
  fortran<T>(name, args..., &info);
  return info;
}

// For the routines that change one triangle in place.
template <typename T>
void on_triangles(const char* name, const Handle& handle, Fill uplo, int n, const Place& a, int lda, int* info) {
  const char fill = letter(uplo);
  Work work(handle);
  work.updates("A", a, triangle(n, lda));
  submit(work, info, [=](int i) { return lapack<T>(name, fill, n, a.at<T>(i), lda); }, a.count);
}

template <typename T>
void potrf(const Handle& handle, Fill uplo, int n, T* a, int lda, T*, int, int* info) {
  on_triangles<T>("potrf", handle, uplo, n, a, lda, info);
}

template <typename T>
void potri(const Handle& handle, Fill uplo, int n, T* a, int lda, T*, int, int* info) {
  on_triangles<T>("potri", handle, uplo, n, a, lda, info);
}

template <typename T>
void lauum(const Handle& handle, Fill uplo, int n, T* a, int lda, T*, int, int* info) {
  on_triangles<T>("lauum", handle, uplo, n, a, lda, info);
}

template <typename T>
void potrf_batch(const Handle& handle, Fill uplo, int n, T** a, int lda, int* info, int count) {
  on_triangles<T>("potrf", handle, uplo, n, {static_cast<T* const*>(a), count}, lda, info);
}

void any_potrf(const Handle& handle, Params, Fill uplo, int64_t n, cudaDataType type, void* a, int64_t lda,
               cudaDataType, void*, size_t, void*, size_t, int* info) {
  with_type(type, {}, [&]<typename T>(T) {
    on_triangles<T>("potrf", handle, uplo, narrowed(n), static_cast<T*>(a), narrowed(lda), info);
  });
}

template <typename T>
void solve_cholesky(const Handle& handle, Fill uplo, int n, int columns, const Place& a, int lda, const Place& b,
                    int ldb, int* info) {
  const char fill = letter(uplo);
  require(a.count >= 0, "batchSize");
  Work work(handle);
  work.reads("A", a, triangle(n, lda));
  work.updates("B", b, matrix(n, columns, ldb, "ldb"));
  submit(work, info, [=](int) {
    for (int i = 0; i < a.count; ++i) lapack<T>("potrs", fill, n, columns, a.at<T>(i), lda, b.at<T>(i), ldb);
    return 0;
  });
}

template <typename T>
void potrs(const Handle& handle, Fill uplo, int n, int columns, const T* a, int lda, T* b, int ldb, int* info) {
  solve_cholesky<T>(handle, uplo, n, columns, a, lda, b, ldb, info);
}

template <typename T>
void potrs_batch(const Handle& handle, Fill uplo, int n, int columns, T** a, int lda, T** b, int ldb, int* info,
                 int count) {
  require(columns == 1, "nrhs, which must be 1,");
  solve_cholesky<T>(handle, uplo, n, columns, {static_cast<T* const*>(a), count}, lda,
                    {static_cast<T* const*>(b), count}, ldb, info);
}

void any_potrs(const Handle& handle, Params, Fill uplo, int64_t n, int64_t columns, cudaDataType type, const void* a,
               int64_t lda, cudaDataType b_type, void* b, int64_t ldb, int* info) {
  with_type(type, {b_type}, [&]<typename T>(T) {
    potrs(handle, uplo, narrowed(n), narrowed(columns), static_cast<const T*>(a), narrowed(lda), static_cast<T*>(b),
          narrowed(ldb), info);
  });
}

void any_trtri(const Handle& handle, Fill uplo, cublasDiagType_t diag, int64_t n, cudaDataType type, void* a,
               int64_t lda, void*, size_t, void*, size_t, int* info) {
  const char fill = letter(uplo);
  const char diagonal = letter(diag);
  with_type(type, {}, [&]<typename T>(T) {
    Work work(handle);
    work.updates("A", static_cast<T*>(a), triangle(narrowed(n), narrowed(lda)));
    submit(work, info, [=](int) { return lapack<T>("trtri", fill, diagonal, int(n), a, int(lda)); });
  });
}

template <typename T, typename Pivot>
void getrf(const Handle& handle, int m, int n, T* a, int lda, T*, Pivot* pivots, int* info) {
  Work work(handle);
  work.updates("A", a, matrix(m, n, lda));
  if (pivots != nullptr) work.writes("devIpiv", pivots, {std::min(m, n)});
  submit(work, info, [=](int) {
    std::vector<int> rows(pivots != nullptr ? std::min(m, n) : 0);
    const int outcome = factorize_lu(m, n, a, lda, rows.empty() ? nullptr : rows.data());
    std::copy(rows.begin(), rows.end(), pivots);
    return outcome;
  });
}

void any_getrf(const Handle& handle, Params, int64_t m, int64_t n, cudaDataType type, void* a, int64_t lda,
               int64_t* pivots, cudaDataType compute, void*, size_t, void*, size_t, int* info) {
  with_type(type, {compute}, [&]<typename T>(T) {
    getrf<T>(handle, narrowed(m), narrowed(n), static_cast<T*>(a), narrowed(lda), nullptr, pivots, info);
  });
}

template <typename T, typename Pivot>
void getrs(const Handle& handle, cublasOperation_t trans, int n, int columns, const T* lu, int lda, const Pivot* pivots,
           T* b, int ldb, int* info) {
  const char operation = letter(trans);
  Work work(handle);
  work.reads("A", lu, matrix(n, n, lda));
  work.updates("B", b, matrix(n, columns, ldb, "ldb"));
  if (pivots != nullptr) work.reads("devIpiv", pivots, {n});
  submit(work, info, [=](int) {
    solve_lu(operation, n, columns, lu, lda, pivots, b, ldb);
    return 0;
  });
}

void any_getrs(const Handle& handle, Params, cublasOperation_t trans, int64_t n, int64_t columns, cudaDataType type,
               const void* lu, int64_t lda, const int64_t* pivots, cudaDataType b_type, void* b, int64_t ldb,
               int* info) {
  with_type(type, {b_type}, [&]<typename T>(T) {
    getrs(handle, trans, narrowed(n), narrowed(columns), static_cast<const T*>(lu), narrowed(lda), pivots,
          static_cast<T*>(b), narrowed(ldb), info);
  });
}

template <typename T>
void sytrf(const Handle& handle, Fill uplo, int n, T* a, int lda, int* pivots, T*, int, int* info) {
  const char fill = letter(uplo);
  if (pivots == nullptr && n > 0) unsupported("a symmetric factorisation without pivots");
  Work work(handle);
  work.updates("A", a, triangle(n, lda));
  work.writes("ipiv", pivots, {n});
  submit(work, info, [=](int) { return lapack_with_workspace<T>("sytrf", fill, n, a, lda, pivots); });
}

void any_sytrs(const Handle& handle, Fill uplo, int64_t n, int64_t columns, cudaDataType type, const void* a,
               int64_t lda, const int64_t* pivots, cudaDataType b_type, void* b, int64_t ldb, void*, size_t, void*,
               size_t, int* info) {
  const char fill = letter(uplo);
  with_type(type, {b_type}, [&]<typename T>(T) {
    Work work(handle);
    work.reads("A", static_cast<const T*>(a), triangle(narrowed(n), narrowed(lda)));
    work.reads("ipiv", pivots, {n});
    work.updates("B", static_cast<T*>(b), matrix(n, narrowed(columns), narrowed(ldb), "ldb"));
    submit(work, info, [=](int) {
      const std::vector<int> rows(pivots, pivots + n);
      for (const int row : rows) require(row != 0 && row >= -n && row <= n, "a pivot");
      return lapack<T>("sytrs", fill, int(n), int(columns), a, int(lda), rows.data(), b, int(ldb));
    });
  });
}

}  // namespace

ROUTINES(potrf, potrf)
ROUTINES(potri, potri)
ROUTINES(lauum, lauum)
ROUTINES(getrf, getrf)
ROUTINES(sytrf, sytrf)
TYPED(ENTRY, potrs, potrs, potrs)
TYPED(ENTRY, getrs, getrs, getrs)
TYPED(ENTRY, potrfBatched, potrfBatched, potrf_batch)
TYPED(ENTRY, potrsBatched, potrsBatched, potrs_batch)
WITH_SIZE(cusolverDnXpotrf, any_potrf)
WITH_SIZE(cusolverDnXgetrf, any_getrf)
WITH_SIZE(cusolverDnXtrtri, any_trtri)
WITH_SIZE(cusolverDnXsytrs, any_sytrs)
ENTRY(cusolverDnXpotrs, any_potrs)
ENTRY(cusolverDnXgetrs, any_getrs)
