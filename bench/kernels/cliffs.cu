// Pairs of kernels that do the same work, and so should take the same time.

enum class Extra { None, Vote, IdleLockFirst, IdleLockLast };

// No input is -7, so nobody votes and nobody takes the lock.
template <Extra extra>
__device__ void scan_with(const int* in, int* out) {
  __shared__ int sums[256];
  const int t = threadIdx.x, i = blockIdx.x * 256 + t;
  if (extra == Extra::IdleLockFirst && in[i] == -7) {
    while (atomicCAS(out, 0, 1) != 0) continue;
  }
  sums[t] = in[i];
  __syncthreads();
  for (int reach = 1; reach < 256; reach *= 2) {
    const int before = t >= reach ? sums[t - reach] : 0;
    __syncthreads();
    sums[t] += before;
    __syncthreads();
  }
  out[i] = sums[t];
  if (extra == Extra::Vote) out[i] += __syncthreads_or(in[i] == -7);
  if (extra == Extra::IdleLockLast && in[i] == -7) {
    while (atomicCAS(out, 0, 1) != 0) continue;
  }
}

__device__ void hash_row(const int* in, int* out, int row) {
  if (threadIdx.x % 32 != 0) return;
  unsigned hash = 0;
  for (int i = 0; i < 4096; ++i) hash = (hash ^ in[row * 64 + i]) + (hash >> 3);
  out[blockIdx.x * 8 + row / 32] = hash;
}

extern "C" {

__global__ void scan(const int* in, int* out) { scan_with<Extra::None>(in, out); }
__global__ void scan_and_vote(const int* in, int* out) { scan_with<Extra::Vote>(in, out); }
__global__ void idle_lock_and_scan(const int* in, int* out) { scan_with<Extra::IdleLockFirst>(in, out); }
__global__ void scan_and_idle_lock(const int* in, int* out) { scan_with<Extra::IdleLockLast>(in, out); }

__global__ void leader_by_thread(const int* in, int* out) { hash_row(in, out, threadIdx.x); }

// The assembly hides from nvcc that the two indexes are equal in a warp's leader.
__global__ void leader_by_warp(const int* in, int* out) {
  int first;
  asm("and.b32 %0, %1, -32;" : "=r"(first) : "r"(threadIdx.x));
  hash_row(in, out, first);
}

__global__ void stencil(const int* in, int* out, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * n + x;
  if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
  out[i] = in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n];
}

// Two warps hand a flag back and forth. alive[1] ends as the most blocks that were running at once.
__global__ void hand_off(int* alive) {
  __shared__ volatile int flag;
  const int warp = threadIdx.x / 32;
  if (threadIdx.x == 0) {
    flag = 0;
    atomicMax(&alive[1], atomicAdd(&alive[0], 1) + 1);
  }
  __syncthreads();
  for (int i = 0; i < 1000; ++i) {
    while (flag != 2 * i + warp) continue;
    __syncwarp();
    if (threadIdx.x % 32 == 0) flag = 2 * i + warp + 1;
    __syncwarp();
  }
  __syncthreads();
  if (threadIdx.x == 0) atomicSub(&alive[0], 1);
}
}
