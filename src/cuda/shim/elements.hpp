// Runs of elements in any of CUDA's data types, to and from the four that the arithmetic is done in.
#pragma once

#include <library_types.h>
#include <vector_types.h>

#include <complex>
#include <cstddef>
#include <type_traits>

#include "shim/entry.hpp"

struct __nv_bfloat16;

namespace softwarp::shim {

using ComplexFloat = std::complex<float>;
using ComplexDouble = std::complex<double>;

template <>
struct Standard<float2> : std::type_identity<ComplexFloat> {};
template <>
struct Standard<double2> : std::type_identity<ComplexDouble> {};

template <typename T>
constexpr bool kIsComplex = std::is_same_v<T, ComplexFloat> || std::is_same_v<T, ComplexDouble>;

template <typename T>
using RealOf = decltype(std::real(T{}));

// For the types of the routines that begin with H, S, D, C and Z, and bfloat16.
template <typename T>
constexpr cudaDataType kTypeOf = kIsComplex<T>                      ? (sizeof(T) == 8 ? CUDA_C_32F : CUDA_C_64F)
                                 : std::is_same_v<T, __nv_bfloat16> ? CUDA_R_16BF
                                 : sizeof(T) == 2                   ? CUDA_R_16F
                                 : sizeof(T) == 4                   ? CUDA_R_32F
                                                                    : CUDA_R_64F;

template <typename T>
T conjugate(T value) {
  if constexpr (kIsComplex<T>) return std::conj(value);
  return value;
}

// Refuses a type that has no conversions here.
size_t element_bytes(cudaDataType type);
// Of each part of a complex type.
cudaDataType real_type(cudaDataType type);
inline bool is_complex(cudaDataType type) { return real_type(type) != type; }

template <typename T>
void widen(cudaDataType type, const void* from, size_t count, T* to);

// Floats round to nearest, those of 8 bits saturate, and integers wrap.
template <typename T>
void narrow(cudaDataType type, const T* from, size_t count, void* to);

template <typename T>
T load(cudaDataType type, const void* elements, ptrdiff_t index = 0) {
  if (type == kTypeOf<T>) return static_cast<const T*>(elements)[index];
  T value;
  widen(type, static_cast<const char*>(elements) + index * ptrdiff_t(element_bytes(type)), 1, &value);
  return value;
}

template <typename T>
void store(cudaDataType type, void* elements, ptrdiff_t index, T value) {
  if (type == kTypeOf<T>) {
    static_cast<T*>(elements)[index] = value;
  } else {
    narrow(type, &value, 1, static_cast<char*>(elements) + index * ptrdiff_t(element_bytes(type)));
  }
}

// Leaves the 11 significant bits that tensor cores multiply.
void round_to_tf32(float* values, size_t count);

// Calls a template with a zero of the type to calculate in. Doubles hold sums of 32-bit integers exactly.
template <typename Visitor>
void with_arithmetic_type(cudaDataType type, Visitor visitor) {
  if (type == CUDA_C_64F) return visitor(ComplexDouble{});
  if (is_complex(type)) return visitor(ComplexFloat{});
  if (type == CUDA_R_64F || type == CUDA_R_32I) return visitor(double{});
  return visitor(float{});
}

}  // namespace softwarp::shim
