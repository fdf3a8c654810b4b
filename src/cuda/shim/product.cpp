#include "shim/product.hpp"

#include "shim/openblas.hpp"

namespace softwarp::shim {

template <typename T>
void Product::add(T alpha, const void* a_matrix, const void* b_matrix, T beta, T* c, int ldc) const {
  const int m = rows();
  const int n = columns();
  const int k = depth();
  if (alpha == T{} || k == 0) return fortran<T>("gemm", 'N', 'N', m, n, 0, T{}, c, m, c, 1, beta, c, ldc);

  // cuBLAS gives the product with a vector to the ordinary cores.
  const bool rounds = allows_tf32 && real_type(a.type) == CUDA_R_32F && m > 1 && n > 1;
  const auto start = rounds ? Widened<T>::kLoadedCopy : Widened<T>::kLoaded;
  Widened<T> left(a.type, a_matrix, a.shape, start);
  Widened<T> right(b.type, b_matrix, b.shape, start);
  if (rounds) {
    constexpr size_t kParts = sizeof(T) / sizeof(float);
    round_to_tf32(reinterpret_cast<float*>(left.data()), kParts * m * k);
    round_to_tf32(reinterpret_cast<float*>(right.data()), kParts * k * n);
  }
  const auto multiply = [&](T factor, T kept, T* result, int ld) {
    fortran<T>("gemm", a.operation, b.operation, m, n, k, factor, left.data(), left.ld(), right.data(), right.ld(),
               kept, result, ld);
  };
  if (sums != CUDA_R_16F) return multiply(alpha, beta, c, ldc);

  // A sum that is kept in half precision overflows before alpha can shrink it.
  const auto products = std::make_unique_for_overwrite<T[]>(size_t(m) * n);
  std::vector<uint16_t> halves(m);
  multiply(1, 0, products.get(), m);
  for (int64_t j = 0; j < n; ++j) {
    T* column = products.get() + j * m;
    narrow(sums, column, m, halves.data());
    widen(sums, halves.data(), m, column);
    for (int64_t i = 0; i < m; ++i) {
      T& element = c[j * ldc + i];
      element = alpha * column[i] + (beta == T{} ? T{} : beta * element);
    }
  }
}

template void Product::add(float, const void*, const void*, float, float*, int) const;
template void Product::add(double, const void*, const void*, double, double*, int) const;
template void Product::add(ComplexFloat, const void*, const void*, ComplexFloat, ComplexFloat*, int) const;
template void Product::add(ComplexDouble, const void*, const void*, ComplexDouble, ComplexDouble*, int) const;

}  // namespace softwarp::shim
