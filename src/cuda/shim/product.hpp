// The product of two matrices of any types, for cuBLAS and cuBLASLt.
#pragma once

#include "shim/widened.hpp"

namespace softwarp::shim {

struct Product {
  struct Factor {
    char operation;
    cudaDataType type;
    Shape shape;  // as it is stored
  };

  Factor a;
  Factor b;
  cudaDataType sums;
  bool allows_tf32 = false;

  int rows() const { return a.operation == 'N' ? a.shape.rows : a.shape.columns; }
  int depth() const { return a.operation == 'N' ? a.shape.columns : a.shape.rows; }
  int columns() const { return b.operation == 'N' ? b.shape.columns : b.shape.rows; }

  // C = alpha A B + beta C. A matrix whose factor is zero is not read.
  template <typename T>
  void add(T alpha, const void* a_matrix, const void* b_matrix, T beta, T* c, int ldc) const;
};

}  // namespace softwarp::shim
