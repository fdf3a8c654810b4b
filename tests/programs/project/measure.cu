#include <cstdio>

#include "shapes.cuh"

static __managed__ int total;

static __device__ __noinline__ int adjust(int value) { return value + 1; }

__global__ void measure() { atomicAdd(&total, adjust(make_square(factorial(threadIdx.x))->area())); }

int main() {
  scale = 10;
  measure<<<1, 4>>>();
  int made = 0;
  const cudaError_t error = cudaMemcpyFromSymbol(&made, shapes_made, sizeof made);
  std::printf("%s: %d shapes, total %d\n", cudaGetErrorName(error), made, total);
  return error == cudaSuccess && made == 4 && total == 10 * (1 + 1 + 4 + 36) + 4 ? 0 : 1;
}
