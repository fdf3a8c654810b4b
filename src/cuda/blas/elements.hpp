// Runs of elements in any type that cuBLAS takes, to and from the four that OpenBLAS works in.
#pragma once

#include <library_types.h>

#include <algorithm>
#include <complex>
#include <cstddef>
#include <type_traits>

namespace softwarp::blas {

template <typename T>
constexpr bool kIsComplex = std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;

// For the types of the routines that begin with H, S, D, C and Z.
template <typename T>
constexpr cudaDataType kTypeOf = kIsComplex<T>    ? (sizeof(T) == 8 ? CUDA_C_32F : CUDA_C_64F)
                                 : sizeof(T) == 2 ? CUDA_R_16F
                                 : sizeof(T) == 4 ? CUDA_R_32F
                                                  : CUDA_R_64F;

size_t element_bytes(cudaDataType type);

template <typename T>
void widen(cudaDataType type, const void* from, size_t count, T* to);

// Floats round to nearest, and integers wrap.
template <typename T>
void narrow(cudaDataType type, const T* from, size_t count, void* to);

// Complex elements come in no narrower type.
template <typename Real>
void widen(cudaDataType, const void* from, size_t count, std::complex<Real>* to) {
  std::copy_n(static_cast<const std::complex<Real>*>(from), count, to);
}

template <typename Real>
void narrow(cudaDataType, const std::complex<Real>* from, size_t count, void* to) {
  std::copy_n(from, count, static_cast<std::complex<Real>*>(to));
}

}  // namespace softwarp::blas
