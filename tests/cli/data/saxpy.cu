#include <cstdio>

extern "C" __global__ void saxpy(int n, float a, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

int main() {
  float* data = nullptr;
  if (cudaMallocManaged(&data, 2 * sizeof(float)) != cudaSuccess) return 1;
  data[0] = 20;
  data[1] = 2;
  saxpy<<<1, 32>>>(1, 2, data, data + 1);
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  std::printf("%g\n", data[1]);
}
