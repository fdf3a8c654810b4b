// OpenBLAS, opened by the first cublasCreate. Loading it starts threads, and our libraries are preloaded into every
// process under `softwarp run`, so it cannot be linked.
#pragma once

#include <cblas.h>

#include <tuple>

#include "elements.hpp"

namespace softwarp::blas {

// Throws if it is not installed.
void* openblas_symbol(const char* name);

// The place of T in the order s, d, c, z.
template <typename T>
constexpr size_t kVariant = 2 * kIsComplex<T> + (kTypeOf<T> == CUDA_R_64F || kTypeOf<T> == CUDA_C_64F);

// CBLAS takes a real scalar by value and a complex one by address.
template <typename T>
auto pass(const T& scalar) {
  if constexpr (kIsComplex<T>) {
    return &scalar;
  } else {
    return scalar;
  }
}

}  // namespace softwarp::blas

// The routine for the element type T, looked up once.
#define CBLAS_OF(T, s, d, c, z)                                                                                \
  [] {                                                                                                         \
    constexpr const char* kNames[] = {"cblas_" #s, "cblas_" #d, "cblas_" #c, "cblas_" #z};                     \
    using Routines =                                                                                           \
        std::tuple<decltype(&cblas_##s), decltype(&cblas_##d), decltype(&cblas_##c), decltype(&cblas_##z)>;    \
    static const auto routine = reinterpret_cast<std::tuple_element_t<softwarp::blas::kVariant<T>, Routines>>( \
        softwarp::blas::openblas_symbol(kNames[softwarp::blas::kVariant<T>]));                                 \
    return routine;                                                                                            \
  }()
#define CBLAS_PAIR(T, real, complex) CBLAS_OF(T, s##real, d##real, c##complex, z##complex)
#define CBLAS(T, name) CBLAS_PAIR(T, name, name)
