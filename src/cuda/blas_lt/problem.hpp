#pragma once

#include "descriptors.hpp"
#include "shim/product.hpp"

namespace softwarp::blas_lt {

// The bits of cublasLtEpilogue_t.
enum Epilogue : uint32_t {
  kRelu = 2,
  kBias = 4,
  kReluGradient = 8,
  kBiasGradient = 16,
  kGelu = 32,
  kGeluGradient = 64,
  kAux = 128,
  kBiasGradientOfA = 256,
  kBiasGradientOfB = 512,
};

inline bool is_fp8(cudaDataType type) { return type == CUDA_R_8F_E4M3 || type == CUDA_R_8F_E5M2; }

bool is_supported(cublasComputeType_t compute, cudaDataType scale, cudaDataType a, cudaDataType b, cudaDataType c,
                  cudaDataType d);

// A copy of the descriptors of one call. It refuses what cuBLASLt has no algorithm for.
struct Problem {
  Problem(cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c,
          cublasLtMatrixLayout_t d);

  bool has(uint32_t steps) const { return (matmul.epilogue & steps) != 0; }
  // The auxiliary matrix of ReLU has a bit for each element.
  bool has_mask() const { return has(kRelu | kReluGradient); }
  cudaDataType bias_type() const;
  cudaDataType aux_type() const;

  Matmul matmul;
  Layout a, b, c, d;
  Product product;

 private:
  void check_shapes() const;
  void check_epilogue() const;
  void check_narrow_inputs() const;
};

}  // namespace softwarp::blas_lt
