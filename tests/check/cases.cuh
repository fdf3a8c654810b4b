// The harness for kernels that come as a faulty one and its correct twin.
// Usage: PROGRAM faulty|correct [CASE...]
#pragma once

#include <cstdio>
#include <map>
#include <numeric>
#include <string>
#include <vector>

constexpr int kCount = 256;
constexpr unsigned kAll = 0xffffffff;

// All of kCount ints, unless they say otherwise.
struct Buffers {
  int* in;  // 1, 2, 3...
  int* out;
  int* flags;  // zeros, as out is
  int* fresh;  // never written
  int* freed;
  int* host;
  int* pinned;
  char* text;  // 13 bytes
};

using Case = void (*)(Buffers, bool faulty);

inline std::map<std::string, Case>& cases() {
  static std::map<std::string, Case> all;
  return all;
}

#define HOST_CASE(name)                                              \
  void run_##name(Buffers, bool);                                    \
  const bool has_##name = cases().emplace(#name, run_##name).second; \
  void run_##name(Buffers b, bool faulty)

// The body sees its thread's index as t. Dynamic shared memory has an int for each thread.
#define CASE(name, blocks, threads)                                                                       \
  template <bool faulty>                                                                                  \
  __device__ __forceinline__ void body_##name(Buffers b, int t);                                          \
  template <bool faulty>                                                                                  \
  __global__ void name(Buffers b) {                                                                       \
    body_##name<faulty>(b, threadIdx.x);                                                                  \
  }                                                                                                       \
  HOST_CASE(name) { (faulty ? name<true> : name<false>)<<<blocks, threads, threads * sizeof(int)>>>(b); } \
  template <bool faulty>                                                                                  \
  __device__ __forceinline__ void body_##name(Buffers b, int t)

template <typename T>
T* allocate(size_t count, const void* contents) {
  T* pointer = nullptr;
  cudaMalloc(&pointer, count * sizeof(T));
  if (contents) cudaMemcpy(pointer, contents, count * sizeof(T), cudaMemcpyHostToDevice);
  return pointer;
}

int main(int argc, char** argv) {
  std::vector<std::string> names(argv + 2, argv + argc);
  if (names.empty()) {
    for (const auto& [name, run] : cases()) names.push_back(name);
  }
  std::vector<int> zeros(kCount), numbers(kCount), host(kCount);
  std::iota(numbers.begin(), numbers.end(), 1);
  for (const std::string& name : names) {
    Buffers b{allocate<int>(kCount, numbers.data()),
              allocate<int>(kCount, zeros.data()),
              allocate<int>(kCount, zeros.data()),
              allocate<int>(kCount, nullptr),
              allocate<int>(kCount, zeros.data()),
              host.data(),
              nullptr,
              allocate<char>(13, "thirteen byte")};
    cudaMallocHost(&b.pinned, kCount * sizeof(int));
    cudaFree(b.freed);
    cases().at(name)(b, argv[1] == std::string("faulty"));
    if (cudaDeviceSynchronize() != cudaSuccess) return 3;
    for (void* each : std::vector<void*>{b.in, b.out, b.flags, b.fresh, b.text}) cudaFree(each);
    cudaFreeHost(b.pinned);
  }
  cudaDeviceReset();
}
