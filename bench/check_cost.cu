// The kernels that check_cost.py times. The argument names one. Each has two buffers of 4 MiB, and may touch less.
#include <string>

constexpr int kSide = 1024;
constexpr int kCount = kSide * kSide;
constexpr int kTile = 16;

__global__ void saxpy(const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] += 2 * x[i];
}

__global__ void matmul(const float* a, float* c, int n) {
  __shared__ float left[kTile][kTile], right[kTile][kTile];
  const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * kTile + y, column = blockIdx.x * kTile + x;
  float sum = 0;
  for (int k = 0; k < n; k += kTile) {
    left[y][x] = a[row * n + k + x];
    right[y][x] = a[n * n + (k + y) * n + column];
    __syncthreads();
    for (int i = 0; i < kTile; ++i) sum += left[y][i] * right[i][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

__global__ void reduce(const float* in, float* total) {
  __shared__ float sums[256];
  sums[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
  for (int half = 128; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(total, sums[0]);
}

__global__ void histogram(const float* in, int* bins) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&bins[(i * 2654435761u + unsigned(in[i])) >> 24], 1);
}

__global__ void stencil(const float* in, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < kSide || i >= kCount - kSide) return;
  out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - kSide] + in[i + kSide]);
}

int main(int, char** argv) {
  float* buffers[2];
  for (float*& buffer : buffers) {
    cudaMalloc(&buffer, kCount * sizeof(float));
    cudaMemset(buffer, 0, kCount * sizeof(float));
  }
  const auto [in, out] = buffers;
  const std::string name = argv[1];
  for (int round = 0; round < 16; ++round) {
    if (name == "saxpy") saxpy<<<kCount / 256, 256>>>(in, out);
    if (name == "matmul") matmul<<<dim3(8, 8), dim3(kTile, kTile)>>>(in, out, 8 * kTile);
    if (name == "reduce") reduce<<<kCount / 256, 256>>>(in, out);
    if (name == "histogram") histogram<<<kCount / 256, 256>>>(in, reinterpret_cast<int*>(out));
    if (name == "stencil") stencil<<<kCount / 256, 256>>>(in, out);
  }
  return cudaDeviceSynchronize();
}
