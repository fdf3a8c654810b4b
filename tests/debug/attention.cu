// Attention over tiles of keys, with the one mistake that docs/debug.md finds.
#include <cstdio>

constexpr int kWidth = 4, kTile = 32;

struct Shape {
  int count;
  float scale;
};

__device__ float dot(const float* a, const float* b) {
  float sum = 0;
  for (int d = 0; d < kWidth; ++d) sum += a[d] * b[d];
  return sum;
}

__global__ void attention(const float* queries, const float* keys, const float* values, float* out, Shape shape) {
  __shared__ float key_tile[kTile][kWidth], value_tile[kTile];
  const int row = blockIdx.x * kTile + threadIdx.x;
  const float* query = queries + min(row, shape.count - 1) * kWidth;
  float total = 0, mixed = 0;
  for (int first = 0; first < shape.count; first += kTile) {
    const int key = first + threadIdx.x;
    for (int d = 0; d < kWidth; ++d) key_tile[threadIdx.x][d] = key < shape.count ? keys[key * kWidth + d] : 0;
    value_tile[threadIdx.x] = key < shape.count ? values[key] : 0;
    __syncthreads();
    for (int j = 0; j < kTile; ++j) {
      const float weight = expf(shape.scale * dot(query, key_tile[j]));
      total += weight;
      mixed += weight * value_tile[j];
    }
    __syncthreads();
  }
  if (row < shape.count) out[row] = mixed / total;
}

int main() {
  constexpr int kCount = 40;
  float *points, *values, *out;
  cudaMallocManaged(&points, kCount * kWidth * sizeof(float));
  cudaMallocManaged(&values, kCount * sizeof(float));
  cudaMallocManaged(&out, kCount * sizeof(float));
  for (int i = 0; i < kCount * kWidth; ++i) points[i] = i % 5 * 0.25f;
  for (int i = 0; i < kCount; ++i) values[i] = 1;
  attention<<<2, kTile>>>(points, points, values, out, {kCount, 0.5f});
  cudaDeviceSynchronize();
  std::printf("out[37] = %.3f, and should be 1\n", out[37]);
}
