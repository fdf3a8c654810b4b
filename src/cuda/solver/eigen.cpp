// Eigenvalues of symmetric and Hermitian matrices. Every routine, Jacobi's too, is LAPACK's divide and conquer.
#include <optional>

#include "api.hpp"

using namespace softwarp::solver;

namespace {

using Mode = cusolverEigMode_t;

// For routines that end in workspaces of elements, of reals if the elements are complex, and of integers.
template <typename T, typename... Args>
int divide_and_conquer(const char* name, const Args&... args) {
  int info = 0;
  std::vector<T> elements(1);
  std::vector<RealOf<T>> reals(1);
  std::vector<int> integers(1);
  const auto call = [&](bool is_query) {
    const auto size = [&](const auto& workspace) { return is_query ? -1 : int(workspace.size()); };
    if constexpr (kIsComplex<T>) {
      fortran<T>(name, args..., elements.data(), size(elements), reals.data(), size(reals), integers.data(),
                 size(integers), &info);
    } else {
      fortran<T>(name, args..., elements.data(), size(elements), integers.data(), size(integers), &info);
    }
  };
  call(true);
  elements.resize(workspace_size(elements[0]));
  reals.resize(workspace_size(reals[0]));
  integers.resize(workspace_size(integers[0]));
  call(false);
  return info;
}

// The eigenvalues to keep: all, those numbered `first` to `last` from 1, or those above `low` and up to `high`.
struct Range {
  cusolverEigRange_t kind;
  double low, high;
  int64_t first, last;
};

// The second matrix of a generalised problem.
struct Metric {
  int kind;
  void* b;
  int ldb;
};

template <typename T>
class Problem {
 public:
  Problem(Work& work, Mode jobz, Fill uplo, int n, T* a, int lda, RealOf<T>* w, std::optional<Metric> metric = {},
          int count = 1)
      : job_(job_letter(jobz)),
        fill_(letter(uplo)),
        n_(n),
        lda_(lda),
        a_(a, count, int64_t{n} * lda),
        w_(w, count, n),
        metric_(metric) {
    work.updates("A", a_, triangle(n, lda));
    work.writes("W", w_, {n});
    if (!metric) return;
    require(metric->kind >= CUSOLVER_EIG_TYPE_1 && metric->kind <= CUSOLVER_EIG_TYPE_3, "itype");
    work.updates("B", static_cast<T*>(metric->b), triangle(n, metric->ldb, "ldb"));
  }

  // Solves the problem of this number, and returns its `info`.
  int operator()(int index) const {
    T* a = a_.at<T>(index);
    auto* w = w_.at<RealOf<T>>(index);
    if (!metric_) return divide_and_conquer<T>(kIsComplex<T> ? "heevd" : "syevd", job_, fill_, n_, a, lda_, w);
    return divide_and_conquer<T>(kIsComplex<T> ? "hegvd" : "sygvd", metric_->kind, job_, fill_, n_, a, lda_, metric_->b,
                                 metric_->ldb, w);
  }

  // Solves it and waits, moves the wanted results to the front, and returns their number.
  int select(Work& work, const Range& range, int* info) const {
    require(range.kind >= CUSOLVER_EIG_RANGE_ALL && range.kind <= CUSOLVER_EIG_RANGE_V, "range");
    if (range.kind == CUSOLVER_EIG_RANGE_V) require(range.low < range.high, "vl or vu");
    if (range.kind == CUSOLVER_EIG_RANGE_I)
      require(range.first >= 1 && range.last >= std::min<int64_t>(n_, range.first) && range.last <= n_, "il or iu");
    work.writes("info", info);
    int kept = 0;
    work.run_and_wait([&] {
      *info = (*this)(0);
      T* a = a_.at<T>(0);
      auto* w = w_.at<RealOf<T>>(0);
      for (int64_t i = 0; i < n_; ++i) {
        if (range.kind == CUSOLVER_EIG_RANGE_V && !(w[i] > range.low && w[i] <= range.high)) continue;
        if (range.kind == CUSOLVER_EIG_RANGE_I && (i + 1 < range.first || i + 1 > range.last)) continue;
        if (job_ == 'V' && kept != i) std::copy_n(a + i * lda_, n_, a + kept * int64_t{lda_});
        w[kept++] = w[i];
      }
    });
    return kept;
  }

 private:
  char job_, fill_;
  int n_, lda_;
  Place a_, w_;
  std::optional<Metric> metric_;
};

template <typename T>
void syev(const Handle& handle, Mode jobz, Fill uplo, int n, T* a, int lda, RealOf<T>* w, T*, int, int* info,
          syevjInfo_t = nullptr, int count = 1) {
  Work work(handle);
  submit(work, info, Problem<T>(work, jobz, uplo, n, a, lda, w, {}, count), count);
}

template <typename T>
void sygv(const Handle& handle, cusolverEigType_t kind, Mode jobz, Fill uplo, int n, T* a, int lda, T* b, int ldb,
          RealOf<T>* w, T*, int, int* info, syevjInfo_t = nullptr) {
  Work work(handle);
  submit(work, info, Problem<T>(work, jobz, uplo, n, a, lda, w, Metric{kind, b, ldb}));
}

template <typename T, typename Count>
void syevdx(const Handle& handle, Mode jobz, cusolverEigRange_t range, Fill uplo, int n, T* a, int lda, double low,
            double high, int64_t first, int64_t last, Count* found, RealOf<T>* w, T*, int, int* info) {
  require_on_host(found, "meig");
  Work work(handle);
  *found = Problem<T>(work, jobz, uplo, n, a, lda, w).select(work, {range, low, high, first, last}, info);
}

template <typename T>
void sygvdx(const Handle& handle, cusolverEigType_t kind, Mode jobz, cusolverEigRange_t range, Fill uplo, int n, T* a,
            int lda, T* b, int ldb, double low, double high, int first, int last, int* found, RealOf<T>* w, T*, int,
            int* info) {
  require_on_host(found, "meig");
  Work work(handle);
  *found = Problem<T>(work, jobz, uplo, n, a, lda, w, Metric{kind, b, ldb})
               .select(work, {range, low, high, first, last}, info);
}

void any_syev(const Handle& handle, Params, Mode jobz, Fill uplo, int64_t n, cudaDataType type, void* a, int64_t lda,
              cudaDataType w_type, void* w, cudaDataType compute, void*, size_t, void*, size_t, int* info,
              int64_t count = 1) {
  require_uniform(real_type(type), {w_type});
  with_type(type, {compute}, [&]<typename T>(T) {
    syev<T>(handle, jobz, uplo, narrowed(n), static_cast<T*>(a), narrowed(lda), static_cast<RealOf<T>*>(w), nullptr, 0,
            info, nullptr, narrowed(count));
  });
}

void any_syevdx(const Handle& handle, Params, Mode jobz, cusolverEigRange_t range, Fill uplo, int64_t n,
                cudaDataType type, void* a, int64_t lda, void* low, void* high, int64_t first, int64_t last,
                int64_t* found, cudaDataType w_type, void* w, cudaDataType compute, void*, size_t, void*, size_t,
                int* info) {
  require_uniform(real_type(type), {w_type});
  const auto bound = [&](const void* value) {
    if (range != CUSOLVER_EIG_RANGE_V) return 0.0;
    require_on_host(value, "vl or vu");
    return load<double>(w_type, value);
  };
  with_type(type, {compute}, [&]<typename T>(T) {
    syevdx<T>(handle, jobz, range, uplo, narrowed(n), static_cast<T*>(a), narrowed(lda), bound(low), bound(high), first,
              last, found, static_cast<RealOf<T>*>(w), nullptr, 0, info);
  });
}

}  // namespace

TYPED(WITH_SIZE, syevd, heevd, syev)
TYPED(WITH_SIZE, syevj, heevj, syev)
TYPED(WITH_SIZE, syevjBatched, heevjBatched, syev)
TYPED(WITH_SIZE, syevdx, heevdx, syevdx)
TYPED(WITH_SIZE, sygvd, hegvd, sygv)
TYPED(WITH_SIZE, sygvj, hegvj, sygv)
TYPED(WITH_SIZE, sygvdx, hegvdx, sygvdx)
WITH_SIZE(cusolverDnXsyevd, any_syev)
WITH_SIZE(cusolverDnXsyevBatched, any_syev)
WITH_SIZE(cusolverDnXsyevdx, any_syevdx)
