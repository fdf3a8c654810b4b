// Runs of elements in any real type that cuBLAS takes, to and from the float or double that OpenBLAS works in.
#pragma once

#include <library_types.h>

#include <cstddef>

namespace softwarp::blas {

size_t element_bytes(cudaDataType type);

template <typename T>
void widen(cudaDataType type, const void* from, size_t count, T* to);

// Floats round to nearest, and integers wrap.
template <typename T>
void narrow(cudaDataType type, const T* from, size_t count, void* to);

}  // namespace softwarp::blas
