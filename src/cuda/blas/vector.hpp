#pragma once

#include "api.hpp"
#include "shim/widened.hpp"

namespace softwarp::blas {

// An operand of level 1, of any type.
struct Vector {
  template <typename T>
  Vector(int64_t n, const T* x, int64_t increment) : Vector(n, x, kTypeOf<T>, increment) {}
  Vector(int64_t n, const void* x, cudaDataType type, int64_t increment)
      : n(n), pointer(x), type(type), increment(increment) {}

  Place place() const { return {element_bytes(type), pointer}; }
  Shape shape() const { return strided(n, increment); }

  int64_t n;
  const void* pointer;
  cudaDataType type;
  int64_t increment;
};

// The same as elements of type T, while the work runs.
template <typename T>
class WideVector : public Widened<T> {
 public:
  explicit WideVector(const Vector& x) : Widened<T>(x.type, x.pointer, x.shape()), n_(x.n), increment_(x.increment) {}

  int increment() const {
    if (increment_ == 1) return 1;
    return increment_ < 0 ? -this->ld() : this->ld();
  }
  T& operator[](int64_t index) { return this->data()[(increment_ < 0 ? index - (n_ - 1) : index) * increment()]; }
  // What BLAS takes for some of the elements: the lowest of their addresses.
  T* slice(int64_t first, int64_t count) { return &(*this)[increment_ < 0 ? first + count - 1 : first]; }

 private:
  int64_t n_;
  int64_t increment_;
};

inline void require_same_type(const Vector& x, const Vector& y) {
  if (x.type != y.type) unsupported("a pair of vectors of different types");
}

// The type in which a routine works on `data`.
inline void require_execution_type(cudaDataType execution, cudaDataType data) {
  const bool is_double = real_type(data) == CUDA_R_64F;
  const bool is_float = real_type(data) == CUDA_R_32F || element_bytes(real_type(data)) == 2;
  if (!(is_double || is_float) || real_type(execution) != (is_double ? CUDA_R_64F : CUDA_R_32F)) {
    unsupported("this combination of types");
  }
}

}  // namespace softwarp::blas
