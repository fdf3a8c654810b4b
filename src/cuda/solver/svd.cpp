// Singular values. The iterative, approximate and randomised routines all give LAPACK's exact decomposition.
#include <cmath>

#include "api.hpp"

using namespace softwarp::solver;

namespace {

using Mode = cusolverEigMode_t;

template <typename T>
int decompose(char left_job, char right_job, int m, int n, T* a, int lda, RealOf<T>* s, T* u, int ldu, T* vt,
              int ldvt) {
  int info = 0;
  std::vector<T> elements(1);
  std::vector<RealOf<T>> reals(5 * size_t(std::min(m, n)) + 1);
  const auto call = [&](int size, auto... more) {
    fortran<T>("gesvd", left_job, right_job, m, n, a, lda, s, u, std::max(ldu, 1), vt, std::max(ldvt, 1),
               elements.data(), size, more..., &info);
  };
  for (const bool is_query : {true, false}) {
    if (!is_query) elements.resize(workspace_size(elements[0]));
    const int size = is_query ? -1 : int(elements.size());
    if constexpr (kIsComplex<T>) {
      call(size, reals.data());
    } else {
      call(size);
    }
  }
  return info;
}

template <typename T>
void gesvd(const Handle& handle, char left_job, char right_job, int m, int n, T* a, int lda, RealOf<T>* s, T* u,
           int ldu, T* vt, int ldvt, T*, int, RealOf<T>*, int* info) {
  constexpr std::string_view kJobs = "ASON";
  require(kJobs.find(left_job) != kJobs.npos && kJobs.find(right_job) != kJobs.npos &&
              (left_job != 'O' || right_job != 'O'),
          "jobu or jobvt");
  require(m >= n, "m, which must be at least n,");
  Work work(handle);
  work.updates("A", a, matrix(m, n, lda));
  work.writes("S", s, {n});
  if (left_job == 'A' || left_job == 'S') work.writes("U", u, matrix(m, left_job == 'A' ? m : n, ldu, "ldu"));
  if (right_job == 'A' || right_job == 'S') work.writes("VT", vt, matrix(n, n, ldvt, "ldvt"));
  submit(work, info, [=](int) { return decompose(left_job, right_job, m, n, a, lda, s, u, ldu, vt, ldvt); });
}

// The matrices of one operand, of which each has so many columns.
struct Matrices {
  void* first;
  int ld;
  int columns;
  int64_t stride = int64_t{ld} * columns;
};

// For the routines that give V itself, and perhaps only the greatest `rank` values. Gives the norms of what is left
// out.
template <typename T>
void submit_svd(const Handle& handle, int m, const Matrices& a, RealOf<T>* s, int rank, int64_t s_stride,
                const Matrices& u, const Matrices& v, int* info, int count = 1, double* residuals = nullptr) {
  const int n = a.columns;
  const int least = std::min(m, n);
  const auto place = [&](const Matrices& x) { return Place(static_cast<T*>(x.first), count, x.stride); };
  const Place inputs = place(a);
  const Place lefts = place(u);
  const Place rights = place(v);
  Work work(handle);
  work.reads("A", inputs, matrix(m, n, a.ld));
  require(rank >= 0 && rank <= least, "the rank");
  work.writes("S", {s, count, s_stride}, {rank});
  if (u.columns > 0) work.writes("U", lefts, matrix(m, u.columns, u.ld, "ldu"));
  if (v.columns > 0) work.writes("V", rights, matrix(n, v.columns, v.ld, "ldv"));
  const auto solve = [=](int index) {
    if (least == 0) return 0;
    const auto job = [&](const Matrices& x) { return x.columns == 0 ? 'N' : "SA"[x.columns > least]; };
    const int right_rows = std::max(v.columns, least);
    std::vector<T> copy(size_t(m) * n);
    std::vector<T> left(size_t(m) * std::max(u.columns, least));
    std::vector<T> right(size_t(right_rows) * n);
    std::vector<RealOf<T>> values(least);
    fortran<T>("lacpy", 'A', m, n, inputs.at<T>(index), a.ld, copy.data(), m);
    const int outcome =
        decompose(job(u), job(v), m, n, copy.data(), m, values.data(), left.data(), m, right.data(), right_rows);
    std::copy_n(values.data(), rank, s + index * s_stride);
    fortran<T>("lacpy", 'A', m, u.columns, left.data(), m, lefts.at<T>(index), u.ld);
    for (int64_t j = 0; j < v.columns; ++j) {
      for (int64_t i = 0; i < n; ++i) rights.at<T>(index)[j * v.ld + i] = conjugate(right[i * right_rows + j]);
    }
    double residual = 0;
    for (int i = rank; i < least; ++i) residual = std::hypot(residual, values[i]);
    if (residuals != nullptr) residuals[index] = residual;
    return outcome;
  };
  submit(work, info, solve, count);
  if (residuals != nullptr) Work(handle).run_and_wait([] {});
}

template <typename T>
void gesvdj(const Handle& handle, Mode jobz, int is_economical, int m, int n, T* a, int lda, RealOf<T>* s, T* u,
            int ldu, T* v, int ldv, T*, int, int* info, gesvdjInfo_t, int count = 1) {
  const int least = std::min(m, n);
  const auto columns = [&](int rows) {
    if (job_letter(jobz) == 'N') return 0;
    return is_economical ? least : rows;
  };
  submit_svd<T>(handle, m, {a, lda, n}, s, least, least, {u, ldu, columns(m)}, {v, ldv, columns(n)}, info, count);
}

void gesvdj_batch(const Handle& handle, Mode jobz, int m, int n, auto... rest) {
  constexpr int kLargest = 32;
  require(m <= kLargest && n <= kLargest, "a dimension, which must be at most 32,");
  gesvdj(handle, jobz, 0, m, n, rest...);
}

template <typename T>
void gesvda(const Handle& handle, Mode jobz, int rank, int m, int n, const T* a, int lda, long long a_stride,
            RealOf<T>* s, long long s_stride, T* u, int ldu, long long u_stride, T* v, int ldv, long long v_stride, T*,
            int, int* info, double* residuals, int count) {
  require(m >= n, "m, which must be at least n,");
  if (residuals != nullptr) {
    require_on_host(residuals, "h_R_nrmF");
    Work(handle).run_and_wait([] {});  // which a capture refuses
  }
  const int columns = job_letter(jobz) == 'V' ? rank : 0;
  submit_svd<T>(handle, m, {const_cast<T*>(a), lda, n, a_stride}, s, rank, s_stride, {u, ldu, columns, u_stride},
                {v, ldv, columns, v_stride}, info, count, residuals);
}

void any_gesvd(const Handle& handle, Params, char left_job, char right_job, int64_t m, int64_t n, cudaDataType type,
               void* a, int64_t lda, cudaDataType s_type, void* s, cudaDataType u_type, void* u, int64_t ldu,
               cudaDataType vt_type, void* vt, int64_t ldvt, cudaDataType compute, void*, size_t, void*, size_t,
               int* info) {
  require_uniform(real_type(type), {s_type});
  with_type(type, {u_type, vt_type, compute}, [&]<typename T>(T) {
    gesvd<T>(handle, left_job, right_job, narrowed(m), narrowed(n), static_cast<T*>(a), narrowed(lda),
             static_cast<RealOf<T>*>(s), static_cast<T*>(u), narrowed(ldu), static_cast<T*>(vt), narrowed(ldvt),
             nullptr, 0, nullptr, info);
  });
}

void any_gesvdp(const Handle& handle, Params, Mode jobz, int is_economical, int64_t m, int64_t n, cudaDataType type,
                void* a, int64_t lda, cudaDataType s_type, void* s, cudaDataType u_type, void* u, int64_t ldu,
                cudaDataType v_type, void* v, int64_t ldv, cudaDataType compute, void*, size_t, void*, size_t,
                int* info, double* perturbation) {
  require_uniform(real_type(type), {s_type});
  on_host(perturbation, "h_err_sigma") = 0;
  with_type(type, {u_type, v_type, compute}, [&]<typename T>(T) {
    gesvdj<T>(handle, jobz, is_economical, narrowed(m), narrowed(n), static_cast<T*>(a), narrowed(lda),
              static_cast<RealOf<T>*>(s), static_cast<T*>(u), narrowed(ldu), static_cast<T*>(v), narrowed(ldv), nullptr,
              0, info, nullptr);
  });
}

void any_gesvdr(const Handle& handle, Params, char left_job, char right_job, int64_t m, int64_t n, int64_t k, int64_t,
                int64_t, cudaDataType type, void* a, int64_t lda, cudaDataType s_type, void* s, cudaDataType u_type,
                void* u, int64_t ldu, cudaDataType v_type, void* v, int64_t ldv, cudaDataType compute, void*, size_t,
                void*, size_t, int* info) {
  require_uniform(real_type(type), {s_type});
  const auto columns = [&](char job) {
    require(job == 'S' || job == 'N', "jobu or jobv");
    return job == 'S' ? narrowed(k) : 0;
  };
  with_type(type, {u_type, v_type, compute}, [&]<typename T>(T) {
    submit_svd<T>(handle, narrowed(m), {a, narrowed(lda), narrowed(n)}, static_cast<RealOf<T>*>(s), narrowed(k), 0,
                  {u, narrowed(ldu), columns(left_job)}, {v, narrowed(ldv), columns(right_job)}, info);
  });
}

}  // namespace

ROUTINES(gesvd, gesvd)
ROUTINES(gesvdj, gesvdj)
ROUTINES(gesvdjBatched, gesvdj_batch)
ROUTINES(gesvdaStridedBatched, gesvda)
WITH_SIZE(cusolverDnXgesvd, any_gesvd)
WITH_SIZE(cusolverDnXgesvdp, any_gesvdp)
WITH_SIZE(cusolverDnXgesvdr, any_gesvdr)
