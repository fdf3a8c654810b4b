// A probe makes one mistake, or does one legal thing close to a mistake, and shows what came of it.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

struct Probe {
  const char* name;
  void (*body)();
};

inline std::vector<Probe>& probes() {
  static std::vector<Probe> all;
  return all;
}

#define PROBE(name)                                                                    \
  static void probe_##name();                                                          \
  static const bool listed_##name = (probes().push_back({#name, probe_##name}), true); \
  static void probe_##name()

inline void show(const char* text) { dprintf(1, " %s", text); }
inline void show(bool value) { show(value ? "yes" : "no"); }
inline void show(int value) { dprintf(1, " %d", value); }
inline void show(cudaError_t error) { show(cudaGetErrorName(error)); }
inline void show(CUresult result) {
  const char* name = "unknown";
  cuGetErrorName(result, &name);
  show(name);
}

// For mistakes that crash NVIDIA's libraries: an error is as good as a crash, and only success is wrong.
template <typename Call>
void show_error_or_crash(Call call) {
  signal(SIGSEGV, [](int) { show("fails"), _exit(0); });
  show(call() ? "fails" : "works");
}

// For a step that only sets the scene.
template <typename Status>
void must(Status status) {
  if (status == 0) return;
  dprintf(1, " setup failed with %d", int(status));
  _exit(0);
}

template <typename T = int>
T* on_device(size_t count = 4096) {
  T* pointer = nullptr;
  must(cudaMalloc(&pointer, count * sizeof(T)));
  must(cudaMemset(pointer, 0, count * sizeof(T)));
  must(cudaDeviceSynchronize());
  return pointer;
}

template <typename T>
T fetch(const T* pointer) {
  T value{};
  must(cudaMemcpy(&value, pointer, sizeof value, cudaMemcpyDefault));
  return value;
}

inline int attribute(cudaDeviceAttr which) {
  int value = 0;
  must(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

inline cudaStream_t new_stream() {
  cudaStream_t stream;
  must(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

// The error of the last launch, or else that of its run.
inline cudaError_t outcome() {
  const cudaError_t error = cudaGetLastError();
  return error ? error : cudaDeviceSynchronize();
}
