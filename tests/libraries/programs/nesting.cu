// Dynamic parallelism. Its output on a GPU is in ../recorded/nesting.out.
#include <cstdio>

__device__ int trace[16];
__device__ int traced;

__global__ void note(int value) { trace[atomicAdd(&traced, 1)] = value; }

__global__ void note_through_child(int value) { note<<<1, 1>>>(value); }

// A tail launch waits for all else that the grid has launched, and for what that launches.
__global__ void order() {
  note_through_child<<<1, 1, 0, cudaStreamTailLaunch>>>(5);
  note<<<1, 1, 0, cudaStreamTailLaunch>>>(6);
  cudaStream_t first, second;
  cudaEvent_t event;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  note_through_child<<<1, 1, 0, first>>>(1);
  note<<<1, 1, 0, first>>>(2);
  cudaEventRecord(event, first);
  cudaStreamWaitEvent(second, event, 0);
  note<<<1, 1, 0, second>>>(3);
  note_through_child<<<1, 1, 0, second>>>(4);
  cudaEventDestroy(event);
  cudaStreamDestroy(first);
  cudaStreamDestroy(second);
}

struct Weights {
  char small;
  double large;
};

__global__ void spread(int* sum, int depth, Weights weights) {
  extern __shared__ int scratch[];
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  scratch[thread] = weights.small + int(weights.large) * (depth + blockIdx.z);
  __syncthreads();
  atomicAdd(sum, scratch[0]);
  if (depth > 0 && thread < 2)
    spread<<<dim3(1, 1, 2), dim3(2, 3), 24, cudaStreamFireAndForget>>>(sum, depth - 1, weights);
}

__global__ void release(int* block, int* result) {
  *result = *block;
  cudaFree(block);
}

__global__ void transfers(int* results) {
  int* block = nullptr;
  results[0] = cudaMalloc(&block, 4);
  *block = 7;
  release<<<1, 1>>>(block, results + 1);
  results[2] = cudaMemsetAsync(results + 3, 1, 4);
  results[4] = cudaMemcpyAsync(results + 5, results + 1, 4, cudaMemcpyDeviceToDevice);
}

__global__ void nothing() {}

__global__ void mistakes(int* results) {
  nothing<<<1, threadIdx.x == 1 ? 2000 : 1>>>();
  results[3 * threadIdx.x] = cudaPeekAtLastError();
  results[3 * threadIdx.x + 1] = cudaGetLastError();
  results[3 * threadIdx.x + 2] = cudaGetLastError();
  if (threadIdx.x == 1) printf("%s\n", cudaGetErrorString(cudaError_t(results[3])));
}

void show(const char* name, const int* values, int count) {
  printf("%s, status %d:", name, cudaDeviceSynchronize());
  for (int i = 0; i < count; ++i) printf(" %d", values[i]);
  printf("\n");
}

int main() {
  int* results = nullptr;
  cudaMallocManaged(&results, sizeof trace);
  results[0] = 0;
  spread<<<2, 4, 16>>>(results, 3, {3, 10});
  show("recursion", results, 1);
  order<<<1, 1>>>();
  cudaMemcpyFromSymbol(results, trace, sizeof trace, 0, cudaMemcpyDefault);
  show("order", results, 7);
  transfers<<<1, 1>>>(results);
  show("transfers", results, 6);
  mistakes<<<1, 2>>>(results);
  show("mistakes", results, 6);
}
