// The routines of level 1 that give a number.
#include <cmath>

#include "vector.hpp"

using namespace softwarp::blas;

namespace {

// `compute` stores the result where it is told. With the result on the host, the call waits for it.
void reduce(Work& work, void* result, size_t bytes, const std::function<void(void*)>& compute,
            bool may_be_anywhere = false) {
  require(result != nullptr, "result");
  const bool is_on_device = work.handle().has_scalars_on_device;
  if (is_on_device || (may_be_anywhere && is_reachable(result))) {
    work.writes("result", {bytes, result});
  } else {
    require_on_host(result, "result");
  }
  if (is_on_device) return work.submit([=] { compute(result); });
  work.run_and_wait([&] { compute(result); });
}

// A GPU adds in a tree, so its error hardly grows with the length. OpenBLAS's does, unless it is given short runs.
template <typename T, typename SumOfRun>
T sum_in_runs(int64_t n, SumOfRun sum_of_run) {
  constexpr int64_t kRun = 256;
  using Wide = std::conditional_t<kIsComplex<T>, std::complex<long double>, long double>;
  Wide total{};
  for (int64_t first = 0; first < n; first += kRun) total += Wide(sum_of_run(first, int(std::min(kRun, n - first))));
  return T(total);
}

enum Measure : uint8_t { kNorm, kAbsoluteSum };

template <typename T>
RealOf<T> measure_of(Measure measure, const Vector& vector) {
  constexpr const char* kNames[][4] = {{"cblas_snrm2", "cblas_dnrm2", "cblas_scnrm2", "cblas_dznrm2"},
                                       {"cblas_sasum", "cblas_dasum", "cblas_scasum", "cblas_dzasum"}};
  WideVector<T> x(vector);
  const auto routine =
      reinterpret_cast<RealOf<T> (*)(int, const T*, int)>(openblas_symbol(kNames[measure][kVariant<T>]));
  if (measure == kNorm) return routine(vector.n, x.data(), x.increment());
  return sum_in_runs<RealOf<T>>(vector.n, [&](int64_t at, int n) { return routine(n, x.slice(at, n), x.increment()); });
}

template <Measure measure>
void measure_any(const Handle& handle, int n, const void* pointer, cudaDataType type, int incx, void* result,
                 cudaDataType result_type, cudaDataType execution) {
  require_execution_type(execution, type);
  if (result_type != real_type(type)) unsupported("this type of result");
  const Vector x(incx > 0 ? n : 0, pointer, type, incx);
  Work work(handle);
  work.reads("x", x.place(), x.shape());
  reduce(work, result, element_bytes(result_type), [=](void* to) {
    with_arithmetic_type(type,
                         [&]<typename T>(T) { store(result_type, to, 0, x.n > 0 ? measure_of<T>(measure, x) : 0); });
  });
}

template <Measure measure, typename T>
void measure_typed(const Handle& handle, int n, const T* x, int incx, RealOf<T>* result) {
  measure_any<measure>(handle, n, x, kTypeOf<T>, incx, result, kTypeOf<RealOf<T>>, kTypeOf<T>);
}

enum Extreme : uint8_t { kGreatest, kLeast };

// Counted from 1. Unlike OpenBLAS, cuBLAS passes over NaNs.
template <typename T>
int64_t place_of(Extreme extreme, const Vector& x) {
  int64_t place = 0;
  RealOf<T> best = NAN;
  for (int64_t i = 0; i < x.n; ++i) {
    const T element = load<T>(x.type, x.pointer, i * x.increment);
    const RealOf<T> size = std::abs(std::real(element)) + std::abs(std::imag(element));
    const bool is_first = std::isnan(best) && !std::isnan(size);
    if (!is_first && !(extreme == kGreatest ? size > best : size < best)) continue;
    best = size;
    place = i;
  }
  return x.n > 0 ? place + 1 : 0;
}

template <Extreme extreme, typename Index>
void find_any(const Handle& handle, Index n, const void* pointer, cudaDataType type, Index incx, Index* result) {
  const Vector x(incx > 0 ? n : 0, pointer, type, incx);
  Work work(handle);
  work.reads("x", x.place(), x.shape());
  reduce(work, result, sizeof(Index), [=](void* to) {
    with_arithmetic_type(type, [&]<typename T>(T) { *static_cast<Index*>(to) = place_of<T>(extreme, x); });
  });
}

template <Extreme extreme, typename T, typename Index>
void find_typed(const Handle& handle, Index n, const T* x, Index incx, Index* result) {
  find_any<extreme>(handle, n, x, kTypeOf<T>, incx, result);
}

template <typename T>
T dot_of(bool conjugates, const Vector& first, const Vector& second) {
  WideVector<T> x(first);
  WideVector<T> y(second);
  constexpr const char* kNames[][2] = {{"cblas_sdot", "cblas_sdot"},
                                       {"cblas_ddot", "cblas_ddot"},
                                       {"cblas_cdotu_sub", "cblas_cdotc_sub"},
                                       {"cblas_zdotu_sub", "cblas_zdotc_sub"}};
  void* const routine = openblas_symbol(kNames[kVariant<T>][conjugates]);
  return sum_in_runs<T>(first.n, [&](int64_t at, int n) {
    T sum{};
    if constexpr (kIsComplex<T>) {
      reinterpret_cast<void (*)(int, T*, int, T*, int, T*)>(routine)(n, x.slice(at, n), x.increment(), y.slice(at, n),
                                                                     y.increment(), &sum);
    } else {
      sum = reinterpret_cast<T (*)(int, T*, int, T*, int)>(routine)(n, x.slice(at, n), x.increment(), y.slice(at, n),
                                                                    y.increment());
    }
    return sum;
  });
}

template <bool conjugates>
void dot_any(const Handle& handle, int n, const void* x_pointer, cudaDataType type, int incx, const void* y_pointer,
             cudaDataType y_type, int incy, void* result, cudaDataType result_type, cudaDataType execution) {
  const Vector x(n, x_pointer, type, incx);
  const Vector y(n, y_pointer, y_type, incy);
  require_same_type(x, y);
  require_execution_type(execution, type);
  if (result_type != type) unsupported("this type of result");
  Work work(handle);
  work.reads("x", x.place(), x.shape());
  work.reads("y", y.place(), y.shape());
  const auto compute = [=](void* to) {
    with_arithmetic_type(type,
                         [&]<typename T>(T zero) { store(type, to, 0, n > 0 ? dot_of<T>(conjugates, x, y) : zero); });
  };
  reduce(work, result, element_bytes(type), compute, /*may_be_anywhere=*/true);
}

template <bool conjugates, typename T>
void dot_typed(const Handle& handle, int n, const T* x, int incx, const T* y, int incy, T* result) {
  constexpr cudaDataType type = kTypeOf<T>;
  dot_any<conjugates>(handle, n, x, type, incx, y, type, incy, result, type, type);
}

}  // namespace

REAL_ROUTINES(nrm2_v2, measure_typed<kNorm>)
ROUTINE(cublasScnrm2_v2, measure_typed<kNorm>)
ROUTINE(cublasDznrm2_v2, measure_typed<kNorm>)
ROUTINE(cublasNrm2Ex, measure_any<kNorm>)
REAL_ROUTINES(asum_v2, measure_typed<kAbsoluteSum>)
ROUTINE(cublasScasum_v2, measure_typed<kAbsoluteSum>)
ROUTINE(cublasDzasum_v2, measure_typed<kAbsoluteSum>)
ROUTINE(cublasAsumEx, measure_any<kAbsoluteSum>)
REAL_ROUTINES(dot_v2, dot_typed<false>)
COMPLEX_ROUTINES(dotu_v2, dot_typed<false>)
COMPLEX_ROUTINES(dotc_v2, dot_typed<true>)
ROUTINE(cublasDotEx, dot_any<false>)
ROUTINE(cublasDotcEx, dot_any<true>)

#define FINDERS(prefix, suffix, function)               \
  ENTRY(prefix##amax##suffix, function<kGreatest>)      \
  ENTRY(prefix##amax##suffix##_64, function<kGreatest>) \
  ENTRY(prefix##amin##suffix, function<kLeast>)         \
  ENTRY(prefix##amin##suffix##_64, function<kLeast>)
FINDERS(cublasIs, _v2, find_typed)
FINDERS(cublasId, _v2, find_typed)
FINDERS(cublasIc, _v2, find_typed)
FINDERS(cublasIz, _v2, find_typed)
FINDERS(cublasI, Ex, find_any)
