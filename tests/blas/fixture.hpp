// These tests use nothing of Softwarp's, so they also run on a GPU with NVIDIA's libraries. Their numbers are small
// integers, whose sums are exact in any order.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <random>
#include <vector>

#define OK(call) EXPECT_EQ(static_cast<int>(call), 0)

using Floats = std::vector<float>;

class Blas : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(cublasCreate(&handle), CUBLAS_STATUS_SUCCESS); }
  void TearDown() override {
    OK(cublasDestroy(handle));
    for (void* allocation : allocations_) OK(cudaFree(allocation));
  }

  template <typename T>
  T* upload(const std::vector<T>& values) {
    T* device = nullptr;
    OK(cudaMalloc(&device, values.size() * sizeof(T)));
    OK(cublasSetVector(values.size(), sizeof(T), values.data(), 1, device, 1));
    allocations_.push_back(device);
    return device;
  }

  template <typename T>
  std::vector<T> download(const T* device, size_t count) {
    std::vector<T> values(count);
    OK(cudaMemcpy(values.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

  std::vector<float> random(size_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(generator_() % 5) - 2;
    return values;
  }

  cublasHandle_t handle = nullptr;

 private:
  std::vector<void*> allocations_;
  std::mt19937 generator_{1};
};

template <typename To, typename From>
std::vector<To> converted(const std::vector<From>& values) {
  std::vector<To> result;
  for (const From& value : values) result.push_back(static_cast<To>(static_cast<float>(value)));
  return result;
}

inline float element(const float* matrix, int ld, cublasOperation_t operation, int row, int column) {
  return operation == CUBLAS_OP_N ? matrix[column * ld + row] : matrix[row * ld + column];
}
