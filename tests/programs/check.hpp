// The harness of the test programs. They use nothing of Softwarp's, so they also run on a GPU with NVIDIA's runtime.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <vector>

// Each case runs in a process of its own, since a fault spoils the context. Arguments of the program choose cases.
bool add_case(const char* name, void (*body)());
#define CASE(name)                                        \
  static void name();                                     \
  static const bool name##_added = add_case(#name, name); \
  static void name()

void expect_equal(double actual, double expected, const char* what, const char* file, int line);
void expect_code(cudaError_t actual, cudaError_t expected, const char* what, const char* file, int line);

#define EXPECT_EQ(actual, expected) expect_equal(actual, expected, #actual, __FILE__, __LINE__)
#define EXPECT(...) expect_equal(static_cast<bool>(__VA_ARGS__), true, #__VA_ARGS__, __FILE__, __LINE__)
#define EXPECT_CODE(call, code) expect_code(call, code, #call, __FILE__, __LINE__)
#define OK(...) expect_code(__VA_ARGS__, cudaSuccess, #__VA_ARGS__, __FILE__, __LINE__)

template <typename T>
std::vector<T> download(const T* device, size_t count) {
  std::vector<T> values(count);
  OK(cudaMemcpy(values.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
  return values;
}

template <typename T>
T download(const T* device) {
  return download(device, 1)[0];
}

template <typename T>
T* upload(const std::vector<T>& values) {
  T* device = nullptr;
  OK(cudaMalloc(&device, values.size() * sizeof(T)));
  OK(cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return device;
}

template <typename T = int>
T* zeros(size_t count = 1) {
  return upload(std::vector<T>(count));
}

template <typename T = int>
std::vector<T> sequence(size_t count) {
  std::vector<T> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<T>(i);
  return values;
}

inline cudaStream_t new_stream(unsigned flags = cudaStreamDefault) {
  cudaStream_t stream = nullptr;
  OK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

inline cudaEvent_t new_event(unsigned flags = cudaEventDefault) {
  cudaEvent_t event = nullptr;
  OK(cudaEventCreateWithFlags(&event, flags));
  return event;
}
