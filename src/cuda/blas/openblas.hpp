// OpenBLAS, opened by the first cublasCreate. Loading it starts threads, and our libraries are preloaded into every
// process under `softwarp run`, so it cannot be linked.
#pragma once

#include <cblas.h>

#include <type_traits>

namespace softwarp::blas {

// Throws if it is not installed.
void* openblas_symbol(const char* name);

template <typename T, typename Single, typename Double>
auto* openblas_routine(const char* single_name, const char* double_name) {
  constexpr bool single = std::is_same_v<T, float>;
  return reinterpret_cast<std::conditional_t<single, Single, Double>*>(
      openblas_symbol(single ? single_name : double_name));
}

inline CBLAS_TRANSPOSE cblas_operation(bool transposed) { return transposed ? CblasTrans : CblasNoTrans; }

}  // namespace softwarp::blas

// The routine for the element type T, looked up once.
#define CBLAS_NAMED(T, single_name, double_name)                                                                       \
  [] {                                                                                                                 \
    static auto* const routine =                                                                                       \
        softwarp::blas::openblas_routine<T, decltype(single_name), decltype(double_name)>(#single_name, #double_name); \
    return routine;                                                                                                    \
  }()
#define CBLAS(T, name) CBLAS_NAMED(T, cblas_s##name, cblas_d##name)
