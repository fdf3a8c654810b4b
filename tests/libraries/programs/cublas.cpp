// The routines that tests/blas does not compare with plain loops.
#include <cublas_v2.h>

#include "record.hpp"

namespace {

cublasHandle_t handle;
constexpr cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T, C = CUBLAS_OP_C;
constexpr cublasFillMode_t kLower = CUBLAS_FILL_MODE_LOWER, kUpper = CUBLAS_FILL_MODE_UPPER;
constexpr cublasDiagType_t kUnit = CUBLAS_DIAG_UNIT;
const float alpha = 1.5, beta = -0.5, zero = 0;
const cuComplex calpha{1, -0.5}, cbeta{0.5, 2};

// The call changes `y`, and may read `a` and `x`.
#define ON(Type, call)                       \
  {                                          \
    const Type a(48, 1), x(48, 2), y(48, 3); \
    MUST(call);                              \
    show(#call, y, 1e-5);                    \
  }

void level_1() {
  const float rotation[] = {-1, 2, 3, 4, 5}, unit_diagonal[] = {0, 0, 3, 4, 0}, unit_beside[] = {1, 2, 0, 0, 5};
  ON(Complexes, cublasCrot(handle, 5, x, 2, y, -1, &alpha, &cbeta));
  ON(Complexes, cublasCsrot(handle, 5, y, 1, x, 1, &alpha, &beta));
  ON(Floats, cublasSrotm(handle, 5, x, 1, y, 2, rotation));
  ON(Floats, cublasSrotm(handle, 5, y, 1, x, 2, unit_diagonal));
  ON(Floats, cublasSrotm(handle, 5, x, 1, y, 2, unit_beside));
  ON(Floats, cublasSaxpy_64(handle, 7, &alpha, x, -2, y, 3));
  float a = 3, b = -4, c = 0, s = 0;
  MUST(cublasSrotg(handle, &a, &b, &c, &s));
  show("rotg", {a, b, c, s}, 1e-6);

  const Array<__half> x(40, 1), y(40, 2);
  __half dot, norm;
  int64_t greatest = 0, least = 0;
  MUST(cublasAxpyEx(handle, 10, &alpha, CUDA_R_32F, x, CUDA_R_16F, 2, y, CUDA_R_16F, -3, CUDA_R_32F));
  MUST(cublasScalEx(handle, 10, &beta, CUDA_R_32F, y, CUDA_R_16F, 2, CUDA_R_32F));
  MUST(cublasDotEx(handle, 20, x, CUDA_R_16F, 2, y, CUDA_R_16F, 1, &dot, CUDA_R_16F, CUDA_R_32F));
  MUST(cublasNrm2Ex(handle, 20, x, CUDA_R_16F, 2, &norm, CUDA_R_16F, CUDA_R_32F));
  show("halves", y);
  show("their dot and norm", {double(dot), double(norm)}, 1e-3);
  MUST(cublasIsamax_64(handle, 5, Floats{NAN, 1, -3, NAN, 3}, 1, &greatest));
  MUST(cublasIsamin_64(handle, 5, Floats{NAN, 2, -1, NAN, 1}, 1, &least));
  show("extremes beside NaNs", {double(greatest), double(least)});
}

void level_2() {
  ON(Floats, cublasSgbmv(handle, T, 5, 6, 1, 2, &alpha, a, 5, x, 2, &beta, y, -1));
  ON(Floats, cublasSsbmv(handle, kUpper, 6, 2, &alpha, a, 4, x, 1, &beta, y, 2));
  ON(Floats, cublasSspmv(handle, kLower, 6, &alpha, a, x, 1, &beta, y, 1));
  ON(Floats, cublasSsyr(handle, kLower, 5, &alpha, x, 2, y, 6));
  ON(Floats, cublasSspr(handle, kUpper, 5, &alpha, x, -1, y));
  ON(Floats, cublasSsyr2(handle, kUpper, 5, &alpha, x, 2, a, 1, y, 6));
  ON(Floats, cublasSspr2_64(handle, kLower, 5, &alpha, x, 2, a, 1, y));
  ON(Floats, cublasStbmv(handle, kLower, T, CUBLAS_DIAG_NON_UNIT, 6, 2, a, 4, y, 2));
  ON(Floats, cublasStbsv(handle, kUpper, N, kUnit, 6, 2, a, 4, y, 1));
  ON(Floats, cublasStpmv(handle, kUpper, N, kUnit, 6, a, y, -1));
  ON(Complexes, cublasCtpsv(handle, kLower, C, kUnit, 5, a, y, 1));
  ON(Complexes, cublasCsymv(handle, kLower, 5, &calpha, a, 6, x, 1, &cbeta, y, 1));
  ON(Complexes, cublasChbmv(handle, kLower, 6, 2, &calpha, a, 4, x, 1, &cbeta, y, 2));
  ON(Complexes, cublasChpmv(handle, kUpper, 5, &calpha, a, x, 1, &cbeta, y, 1));
  ON(Complexes, cublasCsyr(handle, kUpper, 5, &calpha, x, 1, y, 6));
  ON(Complexes, cublasCher(handle, kUpper, 5, &alpha, x, 1, y, 6));
  ON(Complexes, cublasChpr(handle, kLower, 5, &alpha, x, 1, y));
  ON(Complexes, cublasCsyr2(handle, kLower, 5, &calpha, x, -2, a, 1, y, 6));
  ON(Complexes, cublasCher2(handle, kLower, 5, &calpha, x, 2, a, 1, y, 6));
  ON(Complexes, cublasChpr2(handle, kUpper, 5, &calpha, x, 2, a, 1, y));
  ON(Array<__half>, cublasHSHgemvStridedBatched(handle, N, 3, 4, &alpha, a, 4, 16, x, 1, 4, &beta, y, 2, 8, 3));
  ON(Floats, cublasSgemv(handle, N, 2, 2, &zero, nullptr, 2, nullptr, 1, &beta, y, 1));
}

void level_3() {
  ON(Floats, cublasSsyr2k(handle, kLower, T, 5, 3, &alpha, a, 4, x, 3, &beta, y, 6));
  ON(Complexes, cublasCher2k(handle, kUpper, N, 5, 3, &calpha, a, 6, x, 5, &beta, y, 6));
  ON(Floats, cublasSsyrkx(handle, kUpper, N, 5, 3, &alpha, a, 6, x, 5, &beta, y, 6));
  ON(Complexes, cublasCherkx(handle, kLower, C, 5, 3, &calpha, a, 4, x, 3, &beta, y, 6));
  ON(Floats, cublasSgemm_64(handle, T, N, 5, 4, 3, &alpha, a, 4, x, 3, &beta, y, 6));
  ON(Floats, cublasStpttr(handle, kLower, 5, a, y, 6));
  ON(Floats, cublasStrttp(handle, kUpper, 5, a, 6, y));
  const cublasOperation_t operations[] = {N, T};
  const int sizes[] = {2, 3}, counts[] = {2, 1};
  const float factors[] = {2, -1};
  ON(Floats, cublasSgemmGroupedBatched(handle, operations, operations, sizes, sizes, sizes, factors,
                                       list_of(a.get(), 3, 12), sizes, list_of(x.get(), 3, 12), sizes, factors,
                                       list_of(y.get(), 3, 12), sizes, 2, counts));
  const Ints outcomes(2);
  int info = 0;
  ON(Floats, cublasSmatinvBatched(handle, 3, list_of(a.get(), 2, 12), 4, list_of(y.get(), 2, 12), 3, outcomes, 2));
  ON(Floats, cublasSgeqrfBatched(handle, 4, 3, list_of(y.get(), 2, 16), 5, list_of(x.get(), 2, 3), &info, 2));
  ON(Floats, cublasSgelsBatched(handle, N, 3, 3, 2, list_of(a.get(), 2, 16), 5, list_of(y.get(), 2, 12), 4, &info,
                                outcomes, 2));
}

void precision() {
  const Floats a(std::vector<double>(256 * 256, 1 + 0x1p-12)), c(256 * 256);
  const float one = 1;
  MUST(cublasGemmEx(handle, T, N, 256, 256, 256, &one, a, CUDA_R_32F, 256, a, CUDA_R_32F, 256, &zero, c, CUDA_R_32F,
                    256, CUBLAS_COMPUTE_32F_FAST_TF32, CUBLAS_GEMM_DEFAULT));
  show("TF32 rounds the operands", {c.values()[0]});
  const Array<__half> sixteens(std::vector<double>(64 * 512, 16)), sums(64 * 64);
  const __half small = 1.0F / 256, nothing = 0.0F;
  MUST(cublasHgemm(handle, T, N, 64, 64, 512, &small, sixteens, 512, sixteens, 512, &nothing, sums, 64));
  show("a sum in half precision overflows", {sums.values()[0]});
}

void mistakes() {
  const Floats a(64);
  float host[16] = {};
  STATUS(cublasSgbmv(handle, N, 4, 4, 1, 1, &alpha, a, 2, a, 1, &beta, a, 1));
  STATUS(cublasSspmv(handle, kLower, 4, &alpha, a, a, 0, &beta, a, 1));
  STATUS(cublasSsyr2k(handle, CUBLAS_FILL_MODE_FULL, N, 4, 4, &alpha, a, 4, a, 4, &beta, a, 4));
  STATUS(cublasSgemm_64(handle, N, N, -1, 4, 4, &alpha, a, 4, a, 4, &beta, a, 4));
  STATUS(cublasStbsv(nullptr, kLower, N, kUnit, 4, 1, a, 2, a, 1));
  STATUS(cublasSetVector(8, 4, host, 1, host + 8, 1));
  STATUS(cublasSetSmCountTarget(handle, 100000));
  STATUS(cublasGemmEx(handle, N, N, 4, 4, 4, &alpha, a, CUDA_R_32F, 4, a, CUDA_R_32F, 4, &beta, a, CUDA_R_32F, 4,
                      CUBLAS_COMPUTE_32F, cublasGemmAlgo_t(50)));
}

}  // namespace

int main() {
  MUST(cublasCreate(&handle));
  level_1();
  level_2();
  level_3();
  precision();
  mistakes();
  const Floats x(8, 1), a(36, 2);
  capture_and_run_twice([&](cudaStream_t stream) {
    MUST(cublasSetStream(handle, stream));
    MUST(cublasSspr(handle, kLower, 8, &alpha, x, 1, a));
  });
  show("captured", a);
}
