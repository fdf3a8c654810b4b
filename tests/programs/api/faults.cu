// What kernels print, and how they fail.
#undef NDEBUG
#include <cassert>
#include <cstdio>
#include <string>

#include "../kernels.cuh"

template <typename Work>
static std::string written_to(FILE* stream, Work work) {
  FILE* file = std::tmpfile();
  const int saved = dup(fileno(stream));
  dup2(fileno(file), fileno(stream));
  work();
  std::fflush(stream);
  dup2(saved, fileno(stream));
  std::string text(4096, '\0');
  text.resize(pread(fileno(file), text.data(), text.size(), 0));
  return text;
}

static __global__ void greet(double number) {
  if (threadIdx.x == 3) printf("%s %u: %6.2f|%-4d|%llx|%c%%\n", "thread", threadIdx.x, number, -7, 1ULL << 40, 'x');
}

CASE(printf_appears_by_the_next_synchronization) {
  const std::string text = written_to(stdout, [] {
    greet<<<1, 8>>>(3.14159);
    cudaDeviceSynchronize();
  });
  EXPECT(text == "thread 3:   3.14|-7  |10000000000|x%\n");
}

static void expect_sticky(cudaError_t error) {
  void* pointer = nullptr;
  EXPECT_CODE(cudaDeviceSynchronize(), error);
  EXPECT_CODE(cudaGetLastError(), error);
  OK(cudaGetLastError());
  EXPECT_CODE(cudaMalloc(&pointer, 4), error);
  EXPECT_CODE(cudaFree(nullptr), error);
  EXPECT_CODE(cudaStreamQuery(nullptr), error);
  cudaGetLastError();
  greet<<<1, 1>>>(0);
  EXPECT_CODE(cudaGetLastError(), error);
  int device = -1;
  cudaPointerAttributes attributes;
  OK(cudaGetDevice(&device));
  OK(cudaSetDevice(0));
  OK(cudaPointerGetAttributes(&attributes, &device));
}

static __global__ void insist(int limit) { assert(threadIdx.x < limit); }

CASE(a_failed_assertion) {
  const std::string text = written_to(stderr, [] {
    insist<<<1, 4>>>(3);
    cudaDeviceSynchronize();
  });
  EXPECT(text.find("block: [0,0,0], thread: [3,0,0] Assertion `threadIdx.x < limit` failed.") != std::string::npos);
  expect_sticky(cudaErrorAssert);
}

CASE(a_null_pointer) {
  append<<<1, 1>>>(nullptr, 1);
  expect_sticky(cudaErrorIllegalAddress);
}

CASE(an_access_far_out_of_bounds) {
  append<<<1, 1>>>(zeros() + (size_t{1} << 36), 1);
  expect_sticky(cudaErrorIllegalAddress);
}

CASE(a_misaligned_access) {
  append<<<1, 1>>>(reinterpret_cast<int*>(zeros<char>(8) + 1), 1);
  expect_sticky(cudaErrorMisalignedAddress);
}

static __global__ void give_up() { __trap(); }

CASE(a_trap) {
  give_up<<<1, 1>>>();
  expect_sticky(cudaErrorLaunchFailure);
}

CASE(a_reset_does_not_cure_a_fault) {
  give_up<<<1, 1>>>();
  EXPECT_CODE(cudaDeviceSynchronize(), cudaErrorLaunchFailure);
  OK(cudaDeviceReset());
  EXPECT_CODE(cudaSetDevice(0), cudaErrorDevicesUnavailable);
}
