// These programs use only the public APIs, and print lines of results. Their output on a GPU is in ../recorded.
#pragma once

#include <cuComplex.h>
#include <cuda_runtime_api.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

// For a step that only sets the scene.
#define MUST(call) must(static_cast<int>(call), #call)
// A line with a call and its status.
#define STATUS(call) std::printf("%s | 0 | %d\n", #call, static_cast<int>(call))

inline void must(int status, const char* call) {
  if (status != 0) std::printf("%s | 0 | %d\n", call, status);
}

// Each number may differ from the GPU's by `tolerance` of the line's greatest. A long list gives way to weighted sums.
inline void show(const std::string& name, std::vector<double> values, double tolerance = 0) {
  constexpr size_t kShown = 12;
  if (values.size() > 2 * kShown) {
    std::vector<double> sums(kShown);
    for (size_t i = 0; i < values.size(); ++i) sums[i % kShown] += values[i] * static_cast<double>(i / kShown % 7 + 1);
    values.resize(kShown);
    values.insert(values.end(), sums.begin(), sums.end());
  }
  std::printf("%s | %g |", name.c_str(), tolerance);
  for (const double value : values) std::printf(" %.*g", tolerance < 1e-8 ? 16 : 8, value + 0.0);
  std::printf("\n");
}

// Eighths from -2 to 2, whose products and short sums are exact.
inline std::vector<double> numbers(size_t count, unsigned seed = 1) {
  std::vector<double> values(count);
  for (double& value : values) value = static_cast<int>((seed = seed * 1664525 + 1013904223) >> 16) % 33 / 8.0 - 2;
  return values;
}

// An array in the device's memory, of parts of type Part. A complex number has two.
template <typename Part, typename T = Part>
class Array {
 public:
  explicit Array(const std::vector<double>& values) : size_(values.size()) {
    std::vector<Part> parts;
    for (const double value : values) parts.push_back(static_cast<Part>(value));
    MUST(cudaMalloc(&pointer_, size_ * sizeof(Part)));
    MUST(cudaMemcpy(pointer_, parts.data(), size_ * sizeof(Part), cudaMemcpyHostToDevice));
    MUST(cudaDeviceSynchronize());
  }
  Array(std::initializer_list<double> values) : Array(std::vector<double>(values)) {}
  explicit Array(size_t count, unsigned seed = 1) : Array(numbers(count * sizeof(T) / sizeof(Part), seed)) {}
  Array(const Array&) = delete;
  ~Array() { cudaFree(pointer_); }

  operator T*() const { return static_cast<T*>(pointer_); }
  T* get() const { return *this; }

  std::vector<double> values() const {
    std::vector<Part> parts(size_);
    MUST(cudaDeviceSynchronize());
    MUST(cudaMemcpy(parts.data(), pointer_, size_ * sizeof(Part), cudaMemcpyDeviceToHost));
    std::vector<double> result;
    for (const Part& part : parts) result.push_back(static_cast<double>(part));
    return result;
  }

 private:
  size_t size_;
  void* pointer_ = nullptr;
};

using Floats = Array<float>;
using Doubles = Array<double>;
using Ints = Array<int>;
using Complexes = Array<float, cuComplex>;
using DoubleComplexes = Array<double, cuDoubleComplex>;

template <typename Part, typename T>
void show(const std::string& name, const Array<Part, T>& array, double tolerance = 0) {
  show(name, array.values(), tolerance);
}

// An array on the device of pointers into `first`.
template <typename T>
T** list_of(T* first, int count, size_t stride) {
  std::vector<T*> pointers;
  for (int i = 0; i < count; ++i) pointers.push_back(first + i * stride);
  void* list = nullptr;
  MUST(cudaMalloc(&list, count * sizeof(T*)));
  MUST(cudaMemcpy(list, pointers.data(), count * sizeof(T*), cudaMemcpyHostToDevice));
  MUST(cudaDeviceSynchronize());
  return static_cast<T**>(list);
}

// Captures what `body` puts into a stream, and launches the graph twice.
inline void capture_and_run_twice(const std::function<void(cudaStream_t)>& body) {
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  body(stream);
  MUST(cudaStreamEndCapture(stream, &graph));
  MUST(cudaGraphInstantiate(&instance, graph, 0));
  for (int i = 0; i < 2; ++i) MUST(cudaGraphLaunch(instance, stream));
  MUST(cudaStreamSynchronize(stream));
}

// So that a crash loses no line.
inline const int kIsLineBuffered = std::setvbuf(stdout, nullptr, _IOLBF, 0);
