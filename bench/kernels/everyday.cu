// Everyday kernels as they are written for a GPU. everyday.cl and loops.c hold their twins.
constexpr int kBlock = 256;
constexpr int kTile = 16;

extern "C" {

__global__ void stream(const float* x, const float* y, float* out, float a, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = a * x[i] + y[i];
}

__global__ void stencil(const float* in, float* out, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
  const int i = y * n + x;
  out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

__global__ void transpose(const float* in, float* out, int n) {
  __shared__ float tile[32][33];
  const int tx = threadIdx.x, ty = threadIdx.y;
  const int left = blockIdx.x * 32, top = blockIdx.y * 32;
  for (int j = 0; j < 32; j += 8) tile[ty + j][tx] = in[(top + ty + j) * n + left + tx];
  __syncthreads();
  for (int j = 0; j < 32; j += 8) out[(left + ty + j) * n + top + tx] = tile[tx][ty + j];
}

__global__ void reduction(const float* in, float* out, int n) {
  __shared__ float sums[kBlock];
  const int t = threadIdx.x;
  float sum = 0;
  for (int i = blockIdx.x * kBlock + t; i < n; i += gridDim.x * kBlock) sum += in[i];
  sums[t] = sum;
  __syncthreads();
  for (int half = kBlock / 2; half > 0; half /= 2) {
    if (t < half) sums[t] += sums[t + half];
    __syncthreads();
  }
  if (t == 0) out[blockIdx.x] = sums[0];
}

// Inclusive sums within each block of 4 * kBlock values, and the blocks' totals.
__global__ void scan(const int* in, int* out, int* totals, int n) {
  __shared__ int sums[kBlock];
  const int t = threadIdx.x, first = 4 * (blockIdx.x * kBlock + t);
  int own[4], sum = 0;
  for (int j = 0; j < 4; ++j) own[j] = sum += first + j < n ? in[first + j] : 0;
  sums[t] = sum;
  __syncthreads();
  for (int distance = 1; distance < kBlock; distance *= 2) {
    const int before = t >= distance ? sums[t - distance] : 0;
    __syncthreads();
    sums[t] += before;
    __syncthreads();
  }
  for (int j = 0; j < 4; ++j) {
    if (first + j < n) out[first + j] = own[j] + sums[t] - sum;
  }
  if (t == kBlock - 1) totals[blockIdx.x] = sums[t];
}

__global__ void add_totals(const int* totals, int* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int group = i / (4 * kBlock);
  if (i < n && group > 0) out[i] += totals[group - 1];
}

__global__ void histogram(const unsigned char* in, unsigned* out, int n) {
  __shared__ unsigned bins[kBlock];
  const int t = threadIdx.x;
  bins[t] = 0;
  __syncthreads();
  for (int i = blockIdx.x * kBlock + t; i < n; i += gridDim.x * kBlock) atomicAdd(&bins[in[i]], 1);
  __syncthreads();
  atomicAdd(&out[t], bins[t]);
}

__global__ void nbody(const float4* bodies, float4* out, int n) {
  __shared__ float4 tile[kBlock];
  const int i = blockIdx.x * kBlock + threadIdx.x;
  const float4 own = bodies[i];
  float4 pull = {0, 0, 0, 0};
  for (int first = 0; first < n; first += kBlock) {
    tile[threadIdx.x] = bodies[first + threadIdx.x];
    __syncthreads();
    for (int j = 0; j < kBlock; ++j) {
      const float dx = tile[j].x - own.x, dy = tile[j].y - own.y, dz = tile[j].z - own.z;
      const float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
      const float scale = tile[j].w * inverse * inverse * inverse;
      pull.x += dx * scale;
      pull.y += dy * scale;
      pull.z += dz * scale;
    }
    __syncthreads();
  }
  out[i] = pull;
}

__global__ void spmv(const int* starts, const int* columns, const float* values, const float* x, float* out, int n) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n) return;
  float sum = 0;
  for (int j = starts[row]; j < starts[row + 1]; ++j) sum += values[j] * x[columns[j]];
  out[row] = sum;
}

__global__ void matmul(const float* a, const float* b, float* out, int n) {
  __shared__ float a_tile[kTile][kTile], b_tile[kTile][kTile];
  const int tx = threadIdx.x, ty = threadIdx.y;
  const int column = blockIdx.x * kTile + tx, row = blockIdx.y * kTile + ty;
  float sum = 0;
  for (int first = 0; first < n; first += kTile) {
    a_tile[ty][tx] = a[row * n + first + tx];
    b_tile[ty][tx] = b[(first + ty) * n + column];
    __syncthreads();
    for (int k = 0; k < kTile; ++k) sum += a_tile[ty][k] * b_tile[k][tx];
    __syncthreads();
  }
  out[row * n + column] = sum;
}

// One warp for each row.
__global__ void softmax(const float* in, float* out, int n) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  in += row * n;
  out += row * n;
  float top = -INFINITY, sum = 0;
  for (int i = threadIdx.x; i < n; i += 32) top = fmaxf(top, in[i]);
  for (int distance = 16; distance > 0; distance /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, distance));
  for (int i = threadIdx.x; i < n; i += 32) sum += out[i] = expf(in[i] - top);
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
  const float scale = 1 / sum;
  for (int i = threadIdx.x; i < n; i += 32) out[i] *= scale;
}

__global__ void empty() {}
}
