// What all the examples need: options, error checks, arrays, random numbers and timing.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fflush(stdout);
  std::fprintf(stderr, "FAILED: %s\n", what);
  std::exit(1);
}

inline void check(cudaError_t error) { require(error == cudaSuccess, cudaGetErrorString(error)); }

inline void finish_kernels() {
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
}

struct Options {
  bool small = false;
  const char* operand = nullptr;
};

// Reads `[--small] [OPERAND]`, and says which device this is.
inline Options start(int argc, char** argv, const char* operand_usage = "") {
  Options options;
  for (int i = 1; i < argc; ++i) {
    if (std::strcmp(argv[i], "--small") == 0) {
      options.small = true;
    } else if (argv[i][0] != '-' && *operand_usage && !options.operand) {
      options.operand = argv[i];
    } else {
      std::fprintf(stderr, "usage: %s [--small] %s\n", argv[0], operand_usage);
      std::exit(2);
    }
  }
  cudaDeviceProp device;
  check(cudaGetDeviceProperties(&device, 0));
  std::printf("On %s\n", device.name);
  return options;
}

template <typename T>
class DeviceArray {
 public:
  explicit DeviceArray(size_t size) : size_(size) {
    check(cudaMalloc(&data_, size * sizeof(T)));
    fill_bytes(0);
  }
  explicit DeviceArray(const std::vector<T>& values) : DeviceArray(values.size()) {
    check(cudaMemcpy(data_, values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice));
  }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }

  operator T*() const { return data_; }
  void fill_bytes(int byte) { check(cudaMemset(data_, byte, size_ * sizeof(T))); }
  std::vector<T> read() const {
    std::vector<T> values(size_);
    check(cudaMemcpy(values.data(), data_, size_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  T* data_ = nullptr;
  size_t size_;
};

// The same numbers on every machine.
class Random {
 public:
  uint32_t bits() {
    state_ = state_ * 6364136223846793005u + 1442695040888963407u;
    return state_ >> 32;
  }
  float uniform(float low = -1, float high = 1) { return low + (high - low) * (bits() >> 8) * 0x1p-24f; }
  std::vector<float> floats(size_t count, float limit = 1) {
    std::vector<float> values(count);
    for (float& value : values) value = uniform(-limit, limit);
    return values;
  }

 private:
  uint64_t state_ = 1;
};

template <typename Work>
double seconds_of(Work work) {
  const auto begin = std::chrono::steady_clock::now();
  work();
  finish_kernels();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count();
}

// The fastest of the runs that fit in a second, and at least three, which leaves time to compile. A small run has one.
template <typename Work>
double best_seconds_of(const Options& options, Work work) {
  double best = seconds_of(work), total = 0;
  for (int runs = 0; !options.small && (runs < 3 || total < 1); ++runs) {
    const double seconds = seconds_of(work);
    best = std::min(best, seconds);
    total += seconds;
  }
  return best;
}

// Compares a spread of the results with expected(index), and prints the rate of the product that gave them.
template <typename Expected>
void report_product(const char* name, int m, int n, int k, double seconds, const std::vector<float>& results,
                    Expected expected) {
  double error = 0, largest = 0;
  for (size_t i = 0; i < results.size(); i += results.size() / 20000 * 2 + 1) {
    const double value = expected(i);
    require(std::isfinite(results[i]), "a result is not finite");
    error = std::max(error, std::abs(results[i] - value));
    largest = std::max(largest, std::abs(value));
  }
  std::printf("%-10s %4d x %4d x %4d  %9.3f ms  %8.1f GFLOP/s  error %.1e\n", name, m, n, k, 1e3 * seconds,
              2e-9 * m * n * k / seconds, error / largest);
  require(error <= 1e-5 * largest, "the product differs from the host's");
}

__host__ __device__ constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }
