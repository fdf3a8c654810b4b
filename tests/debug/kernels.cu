// Programs for the debugger's tests, which find lines by their comments.
#include <cassert>
#include <cstdio>
#include <cstring>

struct Settings {
  int count;
  float scale;
};

enum Mode { Plain, Fancy };

struct Node {
  Settings settings[2];
  unsigned flags : 3;
  int delta : 5;
  Mode mode;
  Node* next;
};

__constant__ float table[4] = {1, 2, 3, 4};

__device__ __forceinline__ float load(const float* from, int index) {
  return from[index];  // load
}

__device__ __noinline__ int sum_to(int n) {
  if (n == 0) return 0;  // bottom
  return n + sum_to(n - 1);
}

__device__ __noinline__ float scaled(float value, const Settings& settings) {
  const float product = value * settings.scale;  // product
  return product + table[1];
}

__global__ void reverse(const float* in, float* out, Settings settings) {
  __shared__ float tile[64];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;  // index
  Node node = {{settings, {7, 0.5f}}, 5, -3, Fancy, nullptr};
  node.next = &node;
  tile[threadIdx.x] = scaled(load(in, i), node.next->settings[0]);  // fill
  __syncthreads();                                                  // barrier
  const float mirrored = tile[63 - threadIdx.x];                    // mirror
  if (i < settings.count) out[i] = mirrored + sum_to(i % 4);        // store
}

__global__ void wild(const float* in, float* out) {
  const bool strays = blockIdx.x == 1 && threadIdx.x == 37;
  out[threadIdx.x] = load(strays ? nullptr : in, threadIdx.x);  // stray
}

__global__ void doubt(int limit) {
  assert(threadIdx.x < limit);  // doubt
}

__global__ void pause_once(float* out) {
  if (threadIdx.x == 40) __brkpt();  // pause
  out[threadIdx.x] = 9;
}

__global__ void overrun(float* out) {
  out[threadIdx.x + 100] = 1;  // overrun
}

__global__ void hang(volatile float* flag) {
  if (threadIdx.x == 0) printf("waiting\n");
  while (threadIdx.x >= 32 && *flag != -1) continue;  // spin
  __syncthreads();                                    // stuck
}

int main(int, char** argv) {
  const auto is = [&](const char* name) { return std::strcmp(argv[1], name) == 0; };
  float host[128], *in, *out;
  for (int i = 0; i < 128; ++i) host[i] = i;
  cudaMalloc(&in, sizeof host);
  cudaMalloc(&out, sizeof host);
  cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice);
  cudaMemset(out, 0, sizeof host);
  if (is("reverse")) reverse<<<2, 64>>>(in, out, {101, 2.5f});
  if (is("wild")) wild<<<2, 64>>>(in, out);
  if (is("doubt")) doubt<<<1, 64>>>(50);
  if (is("pause")) pause_once<<<1, 64>>>(out);
  if (is("overrun")) overrun<<<1, 32>>>(out);
  if (is("hang")) hang<<<1, 64>>>(in);
  std::puts("launched");
  std::fflush(stdout);
  const cudaError_t error = cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
  std::printf("%s, out[1] = %g\n", cudaGetErrorName(error), host[1]);
  return error != cudaSuccess;
}
