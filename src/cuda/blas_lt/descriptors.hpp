// What cuBLASLt's opaque structures hold. Programs may allocate and copy those themselves, so these are plain data.
#pragma once

#include <cublasLt.h>

#include <cstdint>

#include "arity.inc"
#include "shim/blas_options.hpp"
#include "shim/scalar.hpp"

struct cublasLtContext;

namespace softwarp::blas_lt {

using namespace shim;

struct Layout {
  cudaDataType type;
  uint64_t rows;
  uint64_t columns;
  int64_t ld;
  int64_t batch_stride = 0;
  int64_t plane_offset = 0;
  cublasLtOrder_t order = CUBLASLT_ORDER_COL;
  int32_t batch_count = 1;
  cublasLtBatchMode_t batch_mode = CUBLASLT_BATCH_MODE_STRIDED;

  bool is_by_rows() const { return order == CUBLASLT_ORDER_ROW; }
  // Checked, and as if it were stored by columns.
  Shape stored_shape() const;
  Place place(const void* pointer, int count) const;
  int64_t offset(int64_t row, int64_t column) const { return is_by_rows() ? row * ld + column : column * ld + row; }
};

struct Scale {
  const float* pointer = nullptr;
  int32_t mode = CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F;

  bool is_vector() const { return mode == CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F; }
  float at(int64_t index = 0) const { return pointer == nullptr ? 1 : pointer[is_vector() ? index : 0]; }
};

constexpr int32_t kDefaultType = -1;

struct Matmul {
  cublasComputeType_t compute;
  cudaDataType scale_type;
  cublasLtPointerMode_t pointer_mode = CUBLASLT_POINTER_MODE_HOST;
  cublasOperation_t transa = CUBLAS_OP_N;
  cublasOperation_t transb = CUBLAS_OP_N;
  cublasOperation_t transc = CUBLAS_OP_N;
  cublasFillMode_t fill = CUBLAS_FILL_MODE_FULL;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  void* bias = nullptr;
  int64_t bias_stride = 0;
  int32_t bias_type = kDefaultType;
  int32_t aux_type = kDefaultType;
  void* aux = nullptr;
  int64_t aux_ld = 0;
  int64_t aux_stride = 0;
  int64_t alpha_stride = 0;
  Scale a_scale, b_scale, c_scale, d_scale, aux_scale, out_scale;
  float* d_amax = nullptr;
  float* aux_amax = nullptr;

  // These only tune a GPU.
  void* emulation = nullptr;
  int32_t sm_count_target = 0;
  int8_t fast_accumulation = 0;
};

struct Transform {
  cudaDataType scale_type;
  cublasLtPointerMode_t pointer_mode = CUBLASLT_POINTER_MODE_HOST;
  cublasOperation_t transa = CUBLAS_OP_N;
  cublasOperation_t transb = CUBLAS_OP_N;
};

template <typename Contents, typename Opaque>
Contents& contents(const Opaque* opaque, std::string_view name = "the descriptor") {
  static_assert(sizeof(Contents) <= sizeof(Opaque));
  require(opaque != nullptr, name);
  return *reinterpret_cast<Contents*>(const_cast<Opaque*>(opaque));
}

// A field of a descriptor, by its number in cublasLt.h.
struct Attribute {
  int id;
  size_t offset;
  size_t bytes;
};
#define ATTRIBUTE(id, Contents, field) \
  {CUBLASLT_##id, offsetof(Contents, field), sizeof(std::declval<Contents>().field)}

// With a buffer of no bytes, it gives only the size.
void give_attribute(const void* value, size_t bytes, void* buffer, size_t capacity, size_t* written);

template <const auto& attributes>
const Attribute& find_attribute(int id) {
  for (const Attribute& attribute : attributes) {
    if (attribute.id == id) return attribute;
  }
  refuse(CUBLAS_STATUS_INVALID_VALUE, "attr has an illegal value");
}

template <const auto& attributes, typename Opaque>
void get_attribute(const Opaque* opaque, int id, void* buffer, size_t capacity, size_t* written) {
  const Attribute& attribute = find_attribute<attributes>(id);
  give_attribute(&contents<char>(opaque) + attribute.offset, attribute.bytes, buffer, capacity, written);
}

template <const auto& attributes, typename Opaque>
void set_attribute(Opaque* opaque, int id, const void* buffer, size_t bytes) {
  const Attribute& attribute = find_attribute<attributes>(id);
  require(buffer != nullptr, "buf");
  require(bytes == attribute.bytes, "sizeInBytes");
  __builtin_memcpy(&contents<char>(opaque) + attribute.offset, buffer, bytes);
}

// Programs also pass a handle of cuBLAS, which is another library's object, so a handle holds nothing.
inline void require_handle(cublasLtHandle_t handle) {
  if (handle == nullptr) refuse(CUBLAS_STATUS_NOT_INITIALIZED);
}

}  // namespace softwarp::blas_lt
