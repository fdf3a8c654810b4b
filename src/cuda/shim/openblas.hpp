// OpenBLAS, opened for the first handle. Loading it starts threads, which a program that only links cuBLAS should not
// get, and a program may have another BLAS under the same names.
#pragma once

#include <vector>

#include "shim/elements.hpp"

namespace softwarp::shim {

// Throws if it is not installed.
void* openblas_symbol(const char* name);
inline void require_openblas() { openblas_symbol("sgemm_"); }

// The place of T in the order s, d, c, z.
template <typename T>
constexpr size_t kVariant = 2 * kIsComplex<T> + (kTypeOf<T> == CUDA_R_64F || kTypeOf<T> == CUDA_C_64F);

// The routine for T, with T's letter before its Fortran name, which is a literal.
void* fortran_symbol(size_t variant, const char* name);

template <typename T>
auto by_reference(const T& argument) {
  if constexpr (std::is_pointer_v<T>) {
    return argument;
  } else {
    return &argument;
  }
}

// Calls a subroutine of BLAS or LAPACK. Numbers are `int` or elements, and options are `char`.
template <typename T, typename... Args>
void fortran(const char* name, const Args&... args) {
  static_assert(((!std::is_integral_v<Args> || sizeof(Args) <= sizeof(int)) && ...));
  using Routine = void (*)(decltype(by_reference(args))..., size_t, size_t, size_t, size_t);
  // The lengths of the options follow the arguments.
  reinterpret_cast<Routine>(fortran_symbol(kVariant<T>, name))(by_reference(args)..., 1, 1, 1, 1);
}

// The size of a workspace, as a query of LAPACK's has left it. A float may have rounded it down.
template <typename T>
int workspace_size(T answer) {
  return static_cast<int>(std::real(answer) * 1.000001) + 1;
}

// For a routine of LAPACK that ends in `work, lwork, info`. Returns the last.
template <typename T, typename... Args>
int lapack_with_workspace(const char* name, const Args&... args) {
  int info = 0;
  T wanted{};
  fortran<T>(name, args..., &wanted, -1, &info);
  std::vector<T> workspace(workspace_size(wanted));
  fortran<T>(name, args..., workspace.data(), int(workspace.size()), &info);
  return info;
}

}  // namespace softwarp::shim
