// No recording has two GPUs, so these compare with one device's results.
#include <cublasXt.h>
#include <cuda_runtime.h>
#include <cufftXt.h>
#include <gtest/gtest.h>

#include <complex>
#include <vector>

#define OK(call) ASSERT_EQ(static_cast<int>(call), 0)

namespace {

using Complexes = std::vector<std::complex<float>>;

TEST(SeveralDevices, ATransformIsLeftShuffledAndCopiedBackInOrder) {
  constexpr int kRows = 5;
  constexpr int kColumns = 6;
  constexpr size_t kBytes = sizeof(cufftComplex) * kRows * kColumns;
  Complexes input(size_t{kRows} * kColumns);
  for (size_t i = 0; i < input.size(); ++i) input[i] = {float(i % 7), float(i % 3)};

  cufftHandle plan = 0;
  cufftComplex* alone = nullptr;
  Complexes expected(input.size());
  OK(cufftPlan2d(&plan, kRows, kColumns, CUFFT_C2C));
  OK(cudaMalloc(&alone, kBytes));
  OK(cudaMemcpy(alone, input.data(), kBytes, cudaMemcpyDefault));
  OK(cufftExecC2C(plan, alone, alone, CUFFT_FORWARD));
  OK(cudaMemcpy(expected.data(), alone, kBytes, cudaMemcpyDefault));

  int devices[] = {0, 1};
  size_t work_bytes[2];
  cudaLibXtDesc* parts = nullptr;
  OK(cufftCreate(&plan));
  OK(cufftXtSetGPUs(plan, 2, devices));
  OK(cufftMakePlan2d(plan, kRows, kColumns, CUFFT_C2C, work_bytes));
  EXPECT_EQ(cufftExecC2C(plan, alone, alone, CUFFT_FORWARD), CUFFT_INVALID_PLAN);
  OK(cufftXtMalloc(plan, &parts, CUFFT_XT_FORMAT_INPLACE));
  OK(cufftXtMemcpy(plan, parts, input.data(), CUFFT_COPY_HOST_TO_DEVICE));
  OK(cufftXtExecDescriptorC2C(plan, parts, parts, CUFFT_FORWARD));
  EXPECT_EQ(parts->subFormat, CUFFT_XT_FORMAT_INPLACE_SHUFFLED);
  Complexes found(input.size());
  OK(cudaMemcpy(found.data(), parts->descriptor->data[1], kBytes / 2, cudaMemcpyDefault));
  EXPECT_EQ(found[kColumns / 2], expected[kColumns + kColumns / 2]);
  OK(cufftXtMemcpy(plan, found.data(), parts, CUFFT_COPY_DEVICE_TO_HOST));
  EXPECT_EQ(found, expected);
  OK(cufftXtFree(parts));
}

TEST(SeveralDevices, XtMultipliesTheHostsMatrices) {
  cublasXtHandle_t handle = nullptr;
  int devices[] = {0, 1, 2};
  OK(cublasXtCreate(&handle));
  EXPECT_EQ(cublasXtDeviceSelect(handle, 3, devices), CUBLAS_STATUS_INVALID_VALUE);
  OK(cublasXtDeviceSelect(handle, 2, devices));
  const double a[] = {1, 2, -1, 3, 4, -1};
  const double b[] = {5, 6};
  const double alpha = 1;
  const double beta = 2;
  std::vector<double> c = {10, 20};
  OK(cublasXtDgemm(handle, CUBLAS_OP_T, CUBLAS_OP_N, 2, 1, 2, &alpha, a, 3, b, 2, &beta, c.data(), 2));
  EXPECT_EQ(c, (std::vector<double>{37, 79}));
  OK(cublasXtDestroy(handle));
}

}  // namespace
