#pragma once

#include <algorithm>
#include <memory>

#include "shim/elements.hpp"
#include "shim/work.hpp"

namespace softwarp::shim {

// A matrix as elements of type T: in place if it has that type, and otherwise a copy.
template <typename T>
class Widened {
 public:
  enum Start { kLoaded, kBlank, kLoadedCopy };

  Widened(cudaDataType type, const void* matrix, const Shape& shape, Start start = kLoaded)
      : type_(type), matrix_(static_cast<char*>(const_cast<void*>(matrix))), shape_(shape) {
    if (type == kTypeOf<T> && start != kLoadedCopy) return;
    copy_ = std::make_unique_for_overwrite<T[]>(shape.rows * shape.columns);
    for (int64_t j = 0; start != kBlank && j < shape.columns; ++j) {
      widen(type, column(j), shape.rows, copy_.get() + j * shape.rows);
    }
  }

  T* data() { return copy_ ? copy_.get() : reinterpret_cast<T*>(matrix_); }
  int ld() const { return copy_ ? std::max<int64_t>(shape_.rows, 1) : shape_.ld; }

  void store() const {
    for (int64_t j = 0; copy_ && j < shape_.columns; ++j) {
      narrow(type_, copy_.get() + j * shape_.rows, shape_.rows, column(j));
    }
  }

 private:
  char* column(int64_t index) const { return matrix_ + index * shape_.ld * element_bytes(type_); }

  cudaDataType type_;
  char* matrix_;
  Shape shape_;
  std::unique_ptr<T[]> copy_;
};

}  // namespace softwarp::shim
