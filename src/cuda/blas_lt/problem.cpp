#include "problem.hpp"

#include <algorithm>

namespace softwarp::blas_lt {
namespace {

Product::Factor factor_of(const Layout& layout, cublasOperation_t trans) {
  char operation = letter(trans);
  if (layout.is_by_rows()) {
    if (operation == 'C' && is_complex(layout.type)) unsupported("the conjugate of a matrix that is stored by rows");
    operation = operation == 'N' ? 'T' : 'N';
  }
  Shape shape = layout.stored_shape();
  shape.ld = std::max<int64_t>(shape.ld, 1);
  return {operation, layout.type, shape};
}

constexpr struct {
  cudaDataType sums, scale, input, output;
} kCombinations[] = {
    {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, CUDA_R_16F},  {CUDA_R_32F, CUDA_R_32F, CUDA_R_16F, CUDA_R_16F},
    {CUDA_R_32F, CUDA_R_32F, CUDA_R_16F, CUDA_R_32F},  {CUDA_R_32F, CUDA_R_32F, CUDA_R_16BF, CUDA_R_16BF},
    {CUDA_R_32F, CUDA_R_32F, CUDA_R_16BF, CUDA_R_32F}, {CUDA_R_32F, CUDA_R_32F, CUDA_R_8I, CUDA_R_32F},
    {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},  {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F},
    {CUDA_R_32I, CUDA_R_32I, CUDA_R_8I, CUDA_R_32I},   {CUDA_R_32I, CUDA_R_32F, CUDA_R_8I, CUDA_R_8I},
    {CUDA_C_32F, CUDA_C_32F, CUDA_C_32F, CUDA_C_32F},  {CUDA_C_32F, CUDA_C_32F, CUDA_C_8I, CUDA_C_32F},
    {CUDA_C_64F, CUDA_C_64F, CUDA_C_64F, CUDA_C_64F},
};

}  // namespace

bool is_supported(cublasComputeType_t compute, cudaDataType scale, cudaDataType a, cudaDataType b, cudaDataType c,
                  cudaDataType d) {
  const cudaDataType sums = sum_type(compute, d);
  if (is_fp8(a) && is_fp8(b)) {
    const bool is_c_narrow = c == CUDA_R_16F || c == CUDA_R_16BF;
    const bool has_results =
        is_fp8(d) ? is_c_narrow && (d == CUDA_R_8F_E4M3 || a != b) : c == d && (is_c_narrow || c == CUDA_R_32F);
    return sums == CUDA_R_32F && scale == CUDA_R_32F && has_results && (a == CUDA_R_8F_E4M3 || b == CUDA_R_8F_E4M3);
  }
  return a == b && c == d && std::any_of(std::begin(kCombinations), std::end(kCombinations), [&](const auto& row) {
           return row.sums == sums && row.scale == scale && row.input == a && row.output == d;
         });
}

Problem::Problem(cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a_layout, cublasLtMatrixLayout_t b_layout,
                 cublasLtMatrixLayout_t c_layout, cublasLtMatrixLayout_t d_layout)
    : matmul(contents<Matmul>(operation, "computeDesc")),
      a(contents<Layout>(a_layout, "Adesc")),
      b(contents<Layout>(b_layout, "Bdesc")),
      c(contents<Layout>(c_layout, "Cdesc")),
      d(contents<Layout>(d_layout, "Ddesc")),
      product{factor_of(a, matmul.transa), factor_of(b, matmul.transb), sum_type(matmul.compute, d.type),
              allows_tf32(matmul.compute)} {
  check_shapes();
  require(matmul.scale_type == product.sums || product.sums == CUDA_R_32I || is_complex(d.type),
          "the type of the scalars");
  if (!is_supported(matmul.compute, matmul.scale_type, a.type, b.type, c.type, d.type))
    unsupported("this combination of types");
  if (matmul.transc != CUBLAS_OP_N) unsupported("a transposed C");
  if (matmul.fill != CUBLAS_FILL_MODE_FULL) unsupported("a triangular result");
  require(matmul.pointer_mode >= 0 && matmul.pointer_mode <= CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST,
          "the pointer mode");
  check_epilogue();
  check_narrow_inputs();
}

void Problem::check_shapes() const {
  c.stored_shape();
  d.stored_shape();
  const int64_t b_depth = product.b.operation == 'N' ? product.b.shape.rows : product.b.shape.columns;
  const bool has_result_shape = d.rows == uint64_t(product.rows()) && d.columns == uint64_t(product.columns());
  if (b_depth != product.depth() || !has_result_shape || c.rows != d.rows || c.columns != d.columns) {
    refuse(CUBLAS_STATUS_INVALID_VALUE, "the shapes of the matrices do not agree");
  }
  for (const Layout* layout : {&a, &b, &c}) {
    require(d.batch_count >= 0 && (layout->batch_count == d.batch_count || layout->batch_count == 1), "a batch count");
  }
}

void Problem::check_epilogue() const {
  constexpr uint32_t kEpilogues[] = {
      CUBLASLT_EPILOGUE_DEFAULT,  CUBLASLT_EPILOGUE_RELU,        CUBLASLT_EPILOGUE_RELU_AUX,
      CUBLASLT_EPILOGUE_BIAS,     CUBLASLT_EPILOGUE_RELU_BIAS,   CUBLASLT_EPILOGUE_RELU_AUX_BIAS,
      CUBLASLT_EPILOGUE_DRELU,    CUBLASLT_EPILOGUE_DRELU_BGRAD, CUBLASLT_EPILOGUE_GELU,
      CUBLASLT_EPILOGUE_GELU_AUX, CUBLASLT_EPILOGUE_GELU_BIAS,   CUBLASLT_EPILOGUE_GELU_AUX_BIAS,
      CUBLASLT_EPILOGUE_DGELU,    CUBLASLT_EPILOGUE_DGELU_BGRAD, CUBLASLT_EPILOGUE_BGRADA,
      CUBLASLT_EPILOGUE_BGRADB};
  require(std::count(std::begin(kEpilogues), std::end(kEpilogues), matmul.epilogue), "the epilogue");
  if (matmul.epilogue == CUBLASLT_EPILOGUE_DEFAULT) return;
  if (is_complex(d.type)) unsupported("an epilogue on complex numbers");
  if (d.is_by_rows()) unsupported("an epilogue on a result that is stored by rows");
  if (!has(kAux)) return;
  const int64_t multiple = has_mask() ? 128 : 8;
  require(matmul.aux_ld >= int64_t(d.rows) && matmul.aux_ld % multiple == 0, "the epilogue's leading dimension");
}

void Problem::check_narrow_inputs() const {
  for (const Scale* scale :
       {&matmul.a_scale, &matmul.b_scale, &matmul.c_scale, &matmul.d_scale, &matmul.aux_scale, &matmul.out_scale}) {
    const bool may_be_vector = scale == &matmul.a_scale || scale == &matmul.b_scale;
    if (scale->mode != 0 && !(may_be_vector && scale->is_vector())) unsupported("scaling by blocks");
    require(scale->pointer == nullptr || is_fp8(a.type), "a scale of operands that are not fp8");
  }
  if (product.sums == CUDA_R_32I && (a.ld % 4 != 0 || b.ld % 4 != 0)) {
    refuse(CUBLAS_STATUS_NOT_SUPPORTED, "for an integer product, lda and ldb must be multiples of 4");
  }
  if (!is_fp8(a.type)) return;
  const auto is_aligned = [](const Layout& x) { return x.ld * element_bytes(x.type) % 16 == 0; };
  if (product.a.operation == 'N' || product.b.operation != 'N' || !is_aligned(a) || !is_aligned(b) || !is_aligned(d)) {
    refuse(CUBLAS_STATUS_NOT_SUPPORTED,
           "an fp8 product needs A transposed, B not, and columns that are 16 bytes apart");
  }
}

cudaDataType Problem::bias_type() const {
  if (matmul.bias_type != kDefaultType) return cudaDataType(matmul.bias_type);
  if (d.type == CUDA_R_8I) return matmul.scale_type;
  return is_fp8(a.type) && c.type == CUDA_R_32F ? CUDA_R_16BF : c.type;
}

cudaDataType Problem::aux_type() const {
  if (has_mask()) return CUDA_R_8I;
  return matmul.aux_type == kDefaultType ? c.type : cudaDataType(matmul.aux_type);
}

}  // namespace softwarp::blas_lt
