// The harness for kernels that come as a faulty one and its correct twin.
#pragma once

#include <map>
#include <string>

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
