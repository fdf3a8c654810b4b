// What every routine of cuBLAS shares: the handle, and the ways to define a routine for several types.
#pragma once

#include <utility>

#include "arity.inc"
#include "shim/blas_options.hpp"
#include "shim/openblas.hpp"
#include "shim/scalar.hpp"

struct cublasContext : softwarp::shim::Handle {
  cublasMath_t math_mode = CUBLAS_DEFAULT_MATH;

  // These only permit other methods, so they are kept to be read back.
  cublasAtomicsMode_t atomics_mode = CUBLAS_ATOMICS_NOT_ALLOWED;
  int sm_count_target = 0;
};

namespace softwarp::blas {

using namespace shim;

using Operation = cublasOperation_t;
using Fill = cublasFillMode_t;

// How a symmetric or triangular matrix is kept.
enum class Storage : uint8_t { Full, Band, Packed };

// Checked. `bands` counts the diagonals beside the main one.
Shape triangle_shape(Storage storage, int n, int bands, int ld);
// Of a matrix that has this many rows and columns after an operation. Checked.
Shape shape_before(char operation, int rows, int columns, int ld, std::string_view ld_name);
inline void require_increments(int first, int second = 1) { require(first != 0 && second != 0, "an increment"); }

cublasStatus_t refuse_wide(const char* routine);

template <typename Narrow, typename Wide>
bool fits(Wide value) {
  if constexpr (std::is_same_v<Narrow, int>) return std::in_range<int>(value);
  return true;
}

template <typename... Narrow, typename... Wide>
cublasStatus_t call_narrowed(const char* name, cublasStatus_t (*routine)(Narrow...), Wide... arguments) {
  if (!(fits<Narrow>(arguments) && ...)) return refuse_wide(name);
  return routine(static_cast<Narrow>(arguments)...);
}

}  // namespace softwarp::blas

// Defines a routine and its form with 64-bit sizes.
#define ROUTINE(name, ...)                                                                   \
  ENTRY(name, __VA_ARGS__)                                                                   \
  cublasStatus_t name##_64(EACH_OF_##name(PARAMETER, name##_64)) {                           \
    return softwarp::blas::call_narrowed(#name "_64", name, EACH_OF_##name(ARGUMENT, name)); \
  }

// These define it for single and double precision.
#define REAL_ROUTINES(name, ...)      \
  ROUTINE(cublasS##name, __VA_ARGS__) \
  ROUTINE(cublasD##name, __VA_ARGS__)
#define COMPLEX_ROUTINES(name, ...)   \
  ROUTINE(cublasC##name, __VA_ARGS__) \
  ROUTINE(cublasZ##name, __VA_ARGS__)
#define ROUTINES(name, ...)        \
  REAL_ROUTINES(name, __VA_ARGS__) \
  COMPLEX_ROUTINES(name, __VA_ARGS__)

// For those that have no 64-bit form.
#define ENTRIES(name, function)  \
  ENTRY(cublasS##name, function) \
  ENTRY(cublasD##name, function) \
  ENTRY(cublasC##name, function) \
  ENTRY(cublasZ##name, function)
