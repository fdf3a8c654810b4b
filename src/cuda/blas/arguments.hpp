// The arguments of routines, checked and in the forms that OpenBLAS takes.
#pragma once

#include <cblas.h>

#include <cstdint>
#include <cstdlib>

#include "api.hpp"
#include "elements.hpp"

namespace softwarp::blas {

CBLAS_TRANSPOSE to_cblas(cublasOperation_t operation, std::string_view argument = "trans");
CBLAS_SIDE to_cblas(cublasSideMode_t side);
CBLAS_UPLO to_cblas(cublasFillMode_t fill);
CBLAS_DIAG to_cblas(cublasDiagType_t diagonal);

inline void require_shape(int rows, int columns) { require(rows >= 0 && columns >= 0, "a dimension"); }
inline void require_leading(int ld, int rows, std::string_view argument) { require(ld >= rows && ld > 0, argument); }

// How many elements lie between the first and the last, with both.
inline size_t vector_span(int n, int increment) { return (n - 1) * std::abs(int64_t{increment}) + 1; }
inline size_t matrix_span(int rows, int columns, int ld) { return (columns - size_t{1}) * ld + rows; }

// Refuses memory that a GPU's kernel could not reach, and that would otherwise work here or crash the process.
void require_on_device(const Handle& handle, const void* start, size_t bytes, std::string_view argument);

template <typename T>
void require_vector(const Handle& handle, const T* x, int n, int increment, std::string_view argument) {
  require_on_device(handle, x, vector_span(n, increment) * sizeof(T), argument);
}

template <typename T>
void require_matrix(const Handle& handle, const T* a, int rows, int columns, int ld, std::string_view argument) {
  require_on_device(handle, a, matrix_span(rows, columns, ld) * sizeof(T), argument);
}

// One operand of each problem in a batch: a stride apart, or listed in an array on the device.
template <typename T>
class Series {
 public:
  Series(T* first, long long stride = 0) : first_(first), stride_(stride) {}
  Series(T* const* list) : list_(list) {}

  T* operator[](int index) const { return list_ != nullptr ? list_[index] : first_ + index * stride_; }

  // Work that has not run yet may fill a list, so its pointers cannot be checked.
  void require_reachable(const Handle& handle, int count, size_t span, std::string_view argument) const {
    if (list_ != nullptr) return require_vector(handle, list_, count, 1, argument);
    require_on_device(handle, first_, span * sizeof(T), argument);
    if (count > 1) require_on_device(handle, (*this)[count - 1], span * sizeof(T), argument);
  }

 private:
  T* first_ = nullptr;
  long long stride_ = 0;
  T* const* list_ = nullptr;
};

// A scalar argument: read at the call if it is on the host, and when the work runs if it is on the device.
template <typename T>
class Scalar {
 public:
  Scalar(const Handle& handle, const T* pointer, std::string_view argument)
      : Scalar(handle, pointer, kTypeOf<T>, argument) {}

  Scalar(const Handle& handle, const void* pointer, cudaDataType type, std::string_view argument) : type_(type) {
    require(pointer != nullptr, argument);
    if (handle.pointer_mode == CUBLAS_POINTER_MODE_DEVICE) {
      require_on_device(handle, pointer, element_bytes(type), argument);
      on_device_ = pointer;
    } else {
      value_ = read(pointer);
    }
  }

  T get() const { return on_device_ != nullptr ? read(on_device_) : value_; }
  bool known_to_be_zero() const { return on_device_ == nullptr && value_ == T{}; }

 private:
  T read(const void* pointer) const {
    T value;
    widen(type_, pointer, 1, &value);
    return value;
  }

  const void* on_device_ = nullptr;
  cudaDataType type_;
  T value_{};
};

}  // namespace softwarp::blas
