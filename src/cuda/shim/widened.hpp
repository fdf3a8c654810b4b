#pragma once

#include <algorithm>
#include <vector>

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
    copy_.resize(std::max<int64_t>(shape.rows * shape.columns, 1));
    for (int64_t j = 0; start != kBlank && j < shape.columns; ++j) {
      widen(type, column(j), shape.rows, copy_.data() + j * shape.rows);
    }
  }

  T* data() { return copy_.empty() ? reinterpret_cast<T*>(matrix_) : copy_.data(); }
  int ld() const { return copy_.empty() ? shape_.ld : std::max<int64_t>(shape_.rows, 1); }

  void store() const {
    for (int64_t j = 0; !copy_.empty() && j < shape_.columns; ++j) {
      narrow(type_, copy_.data() + j * shape_.rows, shape_.rows, column(j));
    }
  }

 private:
  char* column(int64_t index) const { return matrix_ + index * shape_.ld * element_bytes(type_); }

  cudaDataType type_;
  char* matrix_;
  Shape shape_;
  std::vector<T> copy_;
};

}  // namespace softwarp::shim
