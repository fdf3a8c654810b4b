// Kernels whose counts can be worked out by hand.
constexpr int kSize = 256;
constexpr int kTile = 32;

__global__ void transpose_naive(const float* in, float* out) {
  const int x = blockIdx.x * kTile + threadIdx.x;
  const int y = blockIdx.y * kTile + threadIdx.y;
  out[x * kSize + y] = in[y * kSize + x];
}

template <int padding>
__global__ void transpose_tiled(const float* in, float* out) {
  __shared__ float tile[kTile][kTile + padding];
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  tile[y][x] = in[(blockIdx.y * kTile + y) * kSize + blockIdx.x * kTile + x];
  __syncthreads();
  const float value = tile[x][y];
  out[(blockIdx.x * kTile + y) * kSize + blockIdx.y * kTile + x] = value;
}

__global__ void uneven(const float* in, float* out) {
  float sum = 0;
#pragma unroll 1
  for (int i = 0; i <= threadIdx.x % 2; ++i) sum = fmaf(sum, sum, in[0]);
  out[threadIdx.x] = sum;  // <script>alert("source & names stay text")</script>
}

int main() {
  float* in = nullptr;
  float* out = nullptr;
  cudaMalloc(&in, kSize * kSize * sizeof(float));
  cudaMalloc(&out, kSize * kSize * sizeof(float));
  cudaMemset(in, 0, kSize * kSize * sizeof(float));
  const dim3 grid(kSize / kTile, kSize / kTile);
  const dim3 block(kTile, kTile);
  transpose_naive<<<grid, block>>>(in, out);
  transpose_tiled<0><<<grid, block>>>(in, out);
  transpose_tiled<1><<<grid, block>>>(in, out);
  for (int launch = 0; launch < 2; ++launch) uneven<<<1, 32>>>(in, out);
  return cudaDeviceSynchronize();
}
