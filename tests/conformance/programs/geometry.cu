// How three-dimensional blocks are cut into warps, the last of them partial.
#include "common.cuh"

KERNEL thread_layout(uint4* out) {
  const u32 size = blockDim.x * blockDim.y * blockDim.z;
  const u32 t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const u32 present = min(32u, size - t / 32 * 32), mask = ALL_LANES >> (32 - present);
  u32 lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  const u32 place = threadIdx.x | threadIdx.y << 8 | threadIdx.z << 16 | gridDim.z << 24;
  out[block * size + t] =
      make_uint4(lane | __syncthreads_count(1) << 8, __ballot_sync(mask, (threadIdx.y + blockIdx.z) & 1),
                 __shfl_sync(mask, place, (lane + 7) % present), place);
}
