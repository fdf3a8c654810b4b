// What cuBLAS, cuBLASLt and cuSOLVER share of cuBLAS's header: options, as the letters that BLAS takes, and types.
#pragma once

#include <cublas_v2.h>

#include "shim/entry.hpp"

namespace softwarp::shim {

inline char letter(cublasOperation_t operation, std::string_view argument = "trans") {
  require(operation == CUBLAS_OP_N || operation == CUBLAS_OP_T || operation == CUBLAS_OP_C, argument);
  return "NTC"[operation];
}

inline char letter(cublasSideMode_t side) {
  require(side == CUBLAS_SIDE_LEFT || side == CUBLAS_SIDE_RIGHT, "side");
  return "LR"[side];
}

inline char letter(cublasFillMode_t fill) {
  require(fill == CUBLAS_FILL_MODE_LOWER || fill == CUBLAS_FILL_MODE_UPPER, "uplo");
  return "LU"[fill];
}

inline char letter(cublasDiagType_t diagonal) {
  require(diagonal == CUBLAS_DIAG_NON_UNIT || diagonal == CUBLAS_DIAG_UNIT, "diag");
  return "NU"[diagonal];
}

inline void require_shape(int64_t rows, int64_t columns) { require(rows >= 0 && columns >= 0, "a dimension"); }

inline void require_leading(int64_t ld, int64_t rows, std::string_view argument) {
  require(ld >= rows && ld > 0, argument);
}

// The type of the sums.
inline cudaDataType sum_type(cublasComputeType_t compute, cudaDataType result) {
  switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC: return CUDA_R_16F;
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
    case CUBLAS_COMPUTE_32F_EMULATED_16BFX9: return result == CUDA_C_32F ? CUDA_C_32F : CUDA_R_32F;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC: return result == CUDA_C_64F ? CUDA_C_64F : CUDA_R_64F;
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC: return CUDA_R_32I;
    default: return static_cast<cudaDataType>(compute);  // C programs written before CUDA 11 pass the type itself
  }
}

inline bool allows_tf32(cublasComputeType_t compute) {
  return compute == CUBLAS_COMPUTE_32F_FAST_TF32 || compute == CUBLAS_COMPUTE_32F_FAST_16F ||
         compute == CUBLAS_COMPUTE_32F_FAST_16BF;
}

}  // namespace softwarp::shim
