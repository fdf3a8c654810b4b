#include <cublasLt.h>
#include <cuda_fp8.h>

#include "record.hpp"

namespace {

cublasLtHandle_t handle;
constexpr int m = 32, n = 16, k = 48;
constexpr size_t kWorkspaceBytes = 32 << 20;
void* workspace;
const float alpha = 0.25, beta = -0.5;

cublasLtMatrixLayout_t layout(cudaDataType type, int rows, int columns, int ld = 0) {
  cublasLtMatrixLayout_t result;
  MUST(cublasLtMatrixLayoutCreate(&result, type, rows, columns, ld != 0 ? ld : rows));
  return result;
}

template <typename T>
void set(cublasLtMatrixLayout_t target, cublasLtMatrixLayoutAttribute_t attribute, T value) {
  MUST(cublasLtMatrixLayoutSetAttribute(target, attribute, &value, sizeof value));
}

// A transposed and B not, as fp8 needs.
struct Matmul {
  Matmul(cudaDataType input, cudaDataType output, cublasComputeType_t compute = CUBLAS_COMPUTE_32F,
         cudaDataType scale = CUDA_R_32F)
      : a(layout(input, k, m)), b(layout(input, k, n)), c(layout(output, m, n)), d(layout(output, m, n)) {
    MUST(cublasLtMatmulDescCreate(&description, compute, scale));
    set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
  }

  template <typename T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value) {
    MUST(cublasLtMatmulDescSetAttribute(description, attribute, &value, sizeof value));
  }

  cublasStatus_t find() {
    cublasLtMatmulPreferenceOpaque_t preference;
    int count = 0;
    MUST(cublasLtMatmulPreferenceInit(&preference));
    MUST(cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &kWorkspaceBytes,
                                              sizeof kWorkspaceBytes));
    return cublasLtMatmulAlgoGetHeuristic(handle, description, a, b, c, d, &preference, 1, &found, &count);
  }

  cublasStatus_t run(const void* left, const void* right, const void* old, void* result, const void* first = &alpha,
                     const void* second = &beta, cudaStream_t stream = nullptr) {
    if (const cublasStatus_t status = find()) return status;
    return cublasLtMatmul(handle, description, first, left, a, right, b, second, old, c, result, d, &found.algo,
                          workspace, kWorkspaceBytes, stream);
  }

  cublasLtMatmulDesc_t description;
  cublasLtMatrixLayout_t a, b, c, d;
  cublasLtMatmulHeuristicResult_t found;
};

void epilogues() {
  using Halves = Array<__half>;
  const Halves a(m * k, 1), b(k * n, 2), c(m * n, 3), d(m * n);
  for (const uint32_t epilogue : {1, 2, 4, 6, 32, 36, 130, 134, 136, 152, 160, 164, 192, 208, 256, 512}) {
    const bool has_mask = (epilogue & 10) != 0;
    const Halves bias(m, 4), aux(m * n, 5);
    std::vector<double> bytes = numbers(16 * n, 6);
    for (double& byte : bytes) byte = byte * 56 + 120;
    const Array<unsigned char> mask(bytes);
    Matmul matmul(CUDA_R_16F, CUDA_R_16F);
    // A GPU sums an operand only along these orders.
    if (epilogue >= 256) {
      matmul.a = layout(CUDA_R_16F, m, k);
      matmul.b = layout(CUDA_R_16F, n, k);
      matmul.set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_N);
      matmul.set(CUBLASLT_MATMUL_DESC_TRANSB, CUBLAS_OP_T);
    }
    matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
    if ((epilogue & (4 | 16 | 256 | 512)) != 0) matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.get());
    if ((epilogue & 128) != 0) {
      matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, has_mask ? static_cast<void*>(mask.get()) : aux.get());
      matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t{has_mask ? 128 : m});
    }
    MUST(matmul.run(a, b, c, d));
    const std::string name = "epilogue " + std::to_string(epilogue);
    show(name, d, 1e-3);
    if ((epilogue & (16 | 256 | 512)) != 0) show(name + ", bias", bias, 2e-3);
    if ((epilogue & 160) == 160) show(name + ", auxiliary matrix", aux, 1e-3);
    if ((epilogue & 130) != 130) continue;
    std::vector<double> used;
    const std::vector<double> all = mask.values();
    for (int i = 0; i < m * n / 8; ++i) used.push_back(all[i / (m / 8) * 16 + i % (m / 8)]);
    show(name + ", mask", used);
  }
}

void layouts() {
  const Floats a(3 * m * k, 1), b(3 * k * n, 2), c(3 * m * n, 3), d(3 * m * n), factors(m, 4);
  Matmul batch(CUDA_R_32F, CUDA_R_32F);
  for (const auto& [each, stride] : {std::pair(batch.a, m * k), {batch.b, 0}, {batch.c, m * n}, {batch.d, m * n}}) {
    set(each, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 3);
    set(each, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t{stride});
  }
  MUST(batch.run(a, b, c, d));
  show("a batch", d);

  Matmul rows(CUDA_R_32F, CUDA_R_32F);
  for (const auto& [each, ld] : {std::pair(rows.a, m), {rows.b, n}, {rows.c, n}, {rows.d, n}}) {
    set(each, CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_ROW);
    set(each, CUBLASLT_MATRIX_LAYOUT_LD, int64_t{ld});
  }
  MUST(rows.run(a, b, c, d));
  show("by rows", d);

  Matmul scaled(CUDA_R_32F, CUDA_R_32F);
  scaled.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE);
  MUST(scaled.run(a, b, c, d, factors, factors + 4));
  show("scalars on the device", d);

  Matmul plain(CUDA_R_32F, CUDA_R_32F);
  capture_and_run_twice([&](cudaStream_t stream) { MUST(plain.run(a, b, c, c, &alpha, &beta, stream)); });
  show("captured, in place", c);

  cublasLtMatrixTransformDesc_t transform;
  MUST(cublasLtMatrixTransformDescCreate(&transform, CUDA_R_32F));
  const Array<__half> halves(m * n);
  MUST(cublasLtMatrixTransform(handle, transform, &alpha, a, rows.c, &beta, b, plain.c, halves,
                               layout(CUDA_R_16F, m, n), nullptr));
  show("transformed", halves);
}

void narrow_types() {
  const Array<signed char> bytes(m * k, 1);
  const Ints sums(m * n);
  const int three = 3, one = 1;
  MUST(Matmul(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, CUDA_R_32I).run(bytes, bytes, sums, sums, &three, &one));
  show("int8", sums);

  const Array<__nv_fp8_e4m3> a(m * k, 1), b(k * n, 2), narrow(m * n);
  const Array<__nv_bfloat16> c(m * n, 3), d(m * n), bias(m, 4);
  const Floats a_scale{2}, b_scale{0.25}, d_scale{128}, amax{0}, row_scales(m, 5), column_scales(n, 6);
  Matmul matmul(CUDA_R_8F_E4M3, CUDA_R_16BF);
  matmul.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, a_scale.get());
  matmul.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, b_scale.get());
  matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.get());
  MUST(matmul.run(a, b, c, d));
  show("fp8 to bf16", d, 1e-3);
  matmul.d = layout(CUDA_R_8F_E4M3, m, n);
  matmul.set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, d_scale.get());
  matmul.set(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, amax.get());
  MUST(matmul.run(a, b, c, narrow));
  show("fp8 to fp8, saturated", narrow, 1e-3);
  show("its amax", amax, 1e-3);

  Matmul outer(CUDA_R_8F_E4M3, CUDA_R_16BF);
  outer.set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
  outer.set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
  outer.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, row_scales.get());
  outer.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, column_scales.get());
  MUST(outer.run(a, b, c, d));
  show("fp8 with vectors of scales", d, 1e-3);
}

void mistakes() {
  const Floats x(m * k);
  STATUS(Matmul(CUDA_R_32F, CUDA_R_16F).find());
  STATUS(Matmul(CUDA_R_8F_E5M2, CUDA_R_16F).find());
  STATUS(Matmul(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, CUDA_R_64F).find());
  STATUS(Matmul(CUDA_R_32F, CUDA_R_32F).run(x, x, x, nullptr));
  Matmul misshapen(CUDA_R_32F, CUDA_R_32F), overlapping(CUDA_R_32F, CUDA_R_32F),
      untransposed(CUDA_R_8F_E4M3, CUDA_R_16F);
  Matmul biased(CUDA_R_32F, CUDA_R_32F), masked(CUDA_R_16F, CUDA_R_16F), scaled(CUDA_R_16F, CUDA_R_16F);
  misshapen.b = layout(CUDA_R_32F, k - 1, n);
  overlapping.a = layout(CUDA_R_32F, k, m, k - 4);
  untransposed.a = layout(CUDA_R_8F_E4M3, m, k);
  untransposed.set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_N);
  biased.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  masked.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_RELU_AUX);
  masked.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, x.get());
  masked.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t{m});
  scaled.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, x.get());
  STATUS(misshapen.find());
  STATUS(overlapping.find());
  STATUS(untransposed.find());
  STATUS(biased.run(x, x, x, x));
  STATUS(masked.find());
  STATUS(scaled.find());
  int64_t value = 0;
  size_t written = 0;
  STATUS(cublasLtMatmulDescSetAttribute(biased.description, CUBLASLT_MATMUL_DESC_TRANSA, &value, 8));
  STATUS(cublasLtMatmulDescSetAttribute(biased.description, cublasLtMatmulDescAttributes_t(63), &value, 4));
  STATUS(cublasLtMatrixLayoutGetAttribute(biased.a, CUBLASLT_MATRIX_LAYOUT_LD, &value, 4, &written));
  MUST(cublasLtMatrixLayoutGetAttribute(biased.a, CUBLASLT_MATRIX_LAYOUT_LD, nullptr, 0, &written));
  MUST(cublasLtMatrixLayoutGetAttribute(biased.a, CUBLASLT_MATRIX_LAYOUT_LD, &value, 8, nullptr));
  show("an attribute and its size", {double(value), double(written)});
}

}  // namespace

int main() {
  MUST(cublasLtCreate(&handle));
  MUST(cudaMalloc(&workspace, kWorkspaceBytes));
  epilogues();
  layouts();
  narrow_types();
  mistakes();
}
