// What a handle does to the process around it.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>

#include "fixture.hpp"

namespace {

TEST_F(Blas, DestroyingAHandleWaitsForTheDevice) {
  cublasHandle_t other = nullptr;
  OK(cublasCreate(&other));
  static std::atomic<bool> finished;
  const auto finish_late = [](void*) {
    usleep(50'000);
    finished = true;
  };
  OK(cudaLaunchHostFunc(nullptr, finish_late, nullptr));
  OK(cublasDestroy(other));
  EXPECT_TRUE(finished);
}

TEST_F(Blas, ADestroyedHandleIsRefusedOnSoftwarp) {
  cublasHandle_t other = nullptr;
  OK(cublasCreate(&other));
  OK(cublasDestroy(other));
  EXPECT_EQ(cublasSetStream(other, nullptr), CUBLAS_STATUS_NOT_INITIALIZED);
  EXPECT_EQ(cublasDestroy(other), CUBLAS_STATUS_NOT_INITIALIZED);
}

TEST_F(Blas, AProgramMayForkWhileAProductRuns) {
  constexpr int kOrder = 768;
  constexpr int kRounds = 20;
  const float one = 1;
  float* a = upload(Floats(size_t{kOrder} * kOrder, 1));
  float* c = upload(Floats(size_t{kOrder} * kOrder));
  for (int round = 0; round < kRounds; ++round) {
    OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, kOrder, kOrder, kOrder, &one, a, kOrder, a, kOrder, &one, c,
                   kOrder));
    usleep(1000);
    const pid_t child = fork();
    if (child == 0) _exit(0);
    waitpid(child, nullptr, 0);
  }
  EXPECT_EQ(download(c, size_t{kOrder} * kOrder), Floats(size_t{kOrder} * kOrder, kRounds * kOrder));
}

// The number of devices is read once, so this needs a new process.
TEST(Handles, OneMadeAfterAResetKeepsTheThreadsDeviceOnSoftwarp) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto device_after_reset = [] {
    setenv("SOFTWARP_DEVICES", "3", 1);
    cublasHandle_t handle = nullptr;
    int device = 0;
    cudaSetDevice(2);
    cudaDeviceReset();
    if (cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS) cudaGetDevice(&device);
    return device;
  };
  EXPECT_EXIT(_exit(device_after_reset()), testing::ExitedWithCode(2), "");
}

}  // namespace
