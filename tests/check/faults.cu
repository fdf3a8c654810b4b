// A comment `finds KIND` marks where a faulty case is reported, and `and` the other side of its race or barrier.
// `also` marks a third party.
#include <cuda_awbarrier_primitives.h>
#include <cuda_pipeline_primitives.h>
#include <mma.h>

#include "cases.cuh"

extern __shared__ int dynamic[];
__device__ int table[16];
__constant__ int weights[8] = {1, 2, 3, 4, 5, 6, 7, 8};

// Bounds.

CASE(global_write_past_end, 1, 256) {
  b.out[t + faulty] = t;  // finds out-of-bounds
}

CASE(global_read_before_start, 1, 32) {
  b.out[t] = b.in[t - faulty];  // finds out-of-bounds
}

CASE(global_one_byte_over, 1, 32) {
  if (t < 13 + faulty) b.text[t] = 'x';  // finds out-of-bounds
}

CASE(global_word_straddles_end, 1, 4) {
  if (t < 3 + faulty) b.out[t] = reinterpret_cast<int*>(b.text)[t];  // finds out-of-bounds
}

CASE(global_missing_guard, 3, 100) {
  const int i = blockIdx.x * blockDim.x + t;
  if (faulty || i < kCount) b.out[i] = i;  // finds out-of-bounds
}

CASE(global_overrun_by_a_whole_buffer, 1, 32) {
  b.out[t] = b.in[t + faulty * kCount];  // finds out-of-bounds
}

CASE(atomic_past_end, 1, 256) {
  atomicAdd(&b.out[b.in[t] - !faulty], 1);  // finds out-of-bounds
}

CASE(variable_past_end, 1, 16) {
  table[t + faulty] = t;  // finds out-of-bounds
}

CASE(null_pointer, 1, 1) {
  int* pointer = faulty ? reinterpret_cast<int*>(size_t(b.flags[0])) : b.out;
  *pointer = 1;  // finds out-of-bounds
}

CASE(shared_past_end, 1, 32) {
  __shared__ int s[32];
  s[t] = t;
  __syncthreads();
  b.out[t] = s[faulty ? t + 1 : (t + 1) % 32];  // finds out-of-bounds
}

CASE(shared_into_next_array, 1, 32) {
  __shared__ int first[32], second[32];
  first[t] = t;
  second[t] = -t;
  __syncthreads();
  b.out[t] = first[t + faulty] + second[31 - t];  // finds out-of-bounds
}

CASE(dynamic_shared_too_small, 1, 64) {
  dynamic[t << faulty] = t;  // finds out-of-bounds
}

CASE(local_past_end, 1, 32) {
  int own[5];
  for (int i = 0; i < 5; ++i) own[b.in[i] - 1] = t + i;
  b.out[t] = own[t % (5 + faulty)];  // finds out-of-bounds
}

CASE(constant_past_end, 1, 8) {
  b.out[t] = weights[t + faulty];  // finds out-of-bounds
}

CASE(heap_past_end, 1, 4) {
  auto* block = static_cast<volatile char*>(malloc(10));
  block[9 + faulty] = 1;  // finds out-of-bounds
  free(const_cast<char*>(block));
}

CASE(use_after_free, 1, 32) {
  b.out[t] = (faulty ? b.freed : b.in)[t];  // finds use-after-free
}

CASE(heap_use_after_free, 1, 1) {
  auto* block = static_cast<volatile int*>(malloc(16));
  if (faulty) free(const_cast<int*>(block));
  block[1] = 1;  // finds use-after-free
  if (!faulty) free(const_cast<int*>(block));
}

CASE(misaligned_vector, 1, 32) {
  const int4 v = reinterpret_cast<int4*>(b.in + (faulty ? 1 : 4))[t];  // finds misaligned
  b.out[t] = v.x + v.y + v.z + v.w;
}

CASE(misaligned_shared, 1, 32) {
  if (t == 0) *reinterpret_cast<double*>(dynamic + b.in[!faulty]) = 1;  // finds misaligned
}

CASE(host_pointer, 1, 32) {
  (faulty ? b.host : b.pinned)[t] = t;  // finds host-pointer
}

HOST_CASE(copy_too_long) {
  cudaMemcpy(b.out, b.in, kCount * sizeof(int) + faulty, cudaMemcpyDeviceToDevice);  // finds bad-copy
}

HOST_CASE(fill_too_long) {
  cudaMemset(b.text, 0, 13 + faulty);  // finds bad-copy
}

HOST_CASE(double_free) {
  cudaFree(faulty ? b.freed : nullptr);  // finds invalid-free
}

HOST_CASE(leak) {
  cudaMalloc(&b.out, 100);  // finds leak
  if (!faulty) cudaFree(b.out);
}

// Races in shared memory.

CASE(read_after_write, 1, 64) {
  dynamic[t] = t;  // and
  if (!faulty) __syncthreads();
  b.out[t] = dynamic[63 - t];  // finds race
}

CASE(write_after_read, 1, 64) {
  dynamic[t] = t;
  __syncthreads();
  const int next = dynamic[(t + 32) % 64];  // and
  if (!faulty) __syncthreads();
  dynamic[t] = next + 1;  // finds race
}

CASE(writes_of_different_values, 1, 64) {
  dynamic[0] = faulty ? t : 7;  // finds race
  __syncthreads();
  b.out[t] = dynamic[0];
}

CASE(lanes_without_syncwarp, 1, 32) {
  dynamic[t] = t;  // and
  if (!faulty) __syncwarp();
  b.out[t] = dynamic[t ^ 1];  // finds race
}

CASE(syncwarp_between_warps, 1, 64) {
  dynamic[t] = t;  // and
  faulty ? __syncwarp() : __syncthreads();
  b.out[t] = dynamic[t ^ 32];  // finds race
}

CASE(syncwarp_of_the_wrong_half, 1, 32) {
  dynamic[t] = t;  // and
  __syncwarp(t < 16 ? 0xffff : 0xffff0000);
  b.out[t] = dynamic[t ^ (faulty ? 16 : 8)];  // finds race
}

CASE(reduction_without_barrier, 1, 128) {
  dynamic[t] = b.in[t];
  __syncthreads();
  for (int half = 64; half > 0; half /= 2) {
    if (t < half) dynamic[t] += dynamic[t + half];  // finds race
    if (!faulty) __syncthreads();
  }
  if (t == 0) *b.out = dynamic[0];
}

CASE(tile_reused_too_soon, 1, 64) {
  int sum = 0;
  for (int tile = 0; tile < b.in[3]; ++tile) {
    dynamic[t] = b.in[tile * 64 + t];  // finds race
    __syncthreads();
    for (int i = 0; i < 64; ++i) sum += dynamic[i];  // and
    if (!faulty) __syncthreads();
  }
  b.out[t] = sum;
}

CASE(bytes_of_one_word, 1, 64) {
  reinterpret_cast<char*>(dynamic)[t >> faulty] = t;  // finds race
}

CASE(atomic_then_plain_read, 1, 64) {
  dynamic[t] = 0;
  __syncthreads();
  atomicAdd(dynamic, t);  // and
  if (!faulty) __syncthreads();
  if (t == 63) *b.out = dynamic[0];  // finds race
}

CASE(named_barrier_arrives_early, 1, 64) {
  if (t < 32) {
    if (faulty) asm volatile("bar.arrive 1, 64;" ::: "memory");
    dynamic[t] = t;  // and
    if (!faulty) asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    b.out[t] = dynamic[t - 32];  // finds race
  }
}

CASE(copy_not_awaited, 1, 32) {
  __pipeline_memcpy_async(dynamic + t, b.in + t, 4);  // and
  __pipeline_commit();
  if (!faulty) __pipeline_wait_prior(0);
  __syncthreads();
  b.out[t] = dynamic[31 - t];  // finds race
}

CASE(copy_of_a_later_stage, 1, 32) {
  __shared__ int stages[2][32];
  for (int stage = 0; stage < 2; ++stage) {
    __pipeline_memcpy_async(&stages[stage][t], b.in + 32 * stage + t, 4);  // and
    __pipeline_commit();
  }
  __pipeline_wait_prior(1);
  b.out[t] = stages[faulty][t];  // finds race
}

CASE(mbarrier_arrives_early, 1, 64) {
  __shared__ __mbarrier_t barrier;
  if (t == 0) __mbarrier_init(&barrier, 64);
  __syncthreads();
  if (!faulty) dynamic[t] = t;
  const __mbarrier_token_t token = __mbarrier_arrive(&barrier);
  if (faulty) dynamic[t] = t;  // and
  while (!__mbarrier_test_wait(&barrier, token)) {
  }
  b.out[t] = dynamic[63 - t];  // finds race
}

// Races in global memory.

CASE(sum_without_atomics, 4, 1) {
  if (faulty) *b.out += b.in[blockIdx.x];  // finds race
  if (!faulty) atomicAdd(b.out, b.in[blockIdx.x]);
}

CASE(blocks_write_one_place, 4, 32) {
  b.out[t] = faulty ? blockIdx.x : 5;  // finds race
}

CASE(stencil_in_place, 4, 32) {
  const int i = blockIdx.x * 32 + t;
  const int sum = b.in[i] + b.in[i + 32];  // and
  (faulty ? b.in : b.out)[i] = sum;        // finds race
}

CASE(warps_share_global_scratch, 1, 64) {
  b.flags[t] = t;  // and
  if (!faulty) __syncthreads();
  b.out[t] = b.flags[63 - t];  // finds race
}

CASE(syncthreads_between_blocks, 2, 32) {
  const int i = blockIdx.x * 32 + t;
  b.flags[i] = i + 1;  // and
  __syncthreads();
  b.out[i] = b.flags[i ^ (faulty ? 32 : 16)];  // finds race
}

CASE(last_block_without_fence, 4, 32) {
  b.out[blockIdx.x * 32 + t] = t + 1;  // and
  if (!faulty) __threadfence();
  __syncthreads();
  if (!__syncthreads_or(t == 0 && atomicAdd(b.flags, 1) == 3)) return;
  b.out[128 + t] = b.out[t] + b.out[32 + t] + b.out[64 + t];  // finds race
  if (t == 0) *b.flags = 0;
}

CASE(fence_of_block_scope, 2, 1) {
  volatile int* ready = b.flags;
  if (blockIdx.x == 1) {
    b.out[0] = 42;  // and
    faulty ? __threadfence_block() : __threadfence();
    *ready = 1;
    return;
  }
  while (!*ready) {
  }
  __threadfence();
  b.out[1] = b.out[0];  // finds race
}

CASE(relaxed_load_of_flag, 2, 1) {
  if (blockIdx.x == 0) {
    b.out[0] = 42;  // and
    asm volatile("st.release.gpu.u32 [%0], 1;" ::"l"(b.flags) : "memory");
    return;
  }
  for (int ready = 0; !ready;) {
    if (faulty) asm volatile("ld.relaxed.gpu.u32 %0, [%1];" : "=r"(ready) : "l"(b.flags) : "memory");
    if (!faulty) asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(ready) : "l"(b.flags) : "memory");
  }
  b.out[1] = b.out[0];  // finds race
}

CASE(atomic_of_block_scope, 2, 32) {
  faulty ? atomicAdd_block(b.out, 1) : atomicAdd(b.out, 1);  // finds race
}

CASE(unlock_without_fence, 3, 4) {
  while (atomicCAS(b.flags, 0, 1)) {
  }
  __threadfence();
  *b.out += 1;  // finds race
  if (!faulty) __threadfence();
  atomicExch(b.flags, 0);
}

CASE(plain_update_beside_atomics, 2, 32) {
  if (faulty && blockIdx.x == 0 && t == 0) *b.out = 1;  // and
  int seen = b.out[1];
  while (seen != atomicCAS(b.out + 1, seen, seen + 1)) seen = b.out[1];
  atomicMax(b.out, t);  // finds race
}

// Uninitialised memory.

CASE(unwritten_global, 1, 32) {
  const int value = b.fresh[t];  // finds uninitialized
  b.out[t] = faulty || b.in[t] == 0 ? value : 0;
}

CASE(unwritten_shared, 1, 64) {
  if (t < 64 - faulty) dynamic[t] = t;
  __syncthreads();
  const int value = dynamic[63 - t];  // finds uninitialized
  b.out[t] = value * 2;
}

CASE(unwritten_index, 1, 32) {
  const int index = (faulty ? b.fresh : b.in)[t];  // finds uninitialized
  b.out[t] = b.in[index & 31];
}

CASE(unwritten_condition, 1, 32) {
  const int value = b.fresh[t];  // finds uninitialized
  if (value & (b.flags[t] + faulty)) atomicAdd(b.out, 1);
}

CASE(histogram_not_cleared, 1, 32) {
  if (!faulty) dynamic[t] = 0;
  __syncthreads();
  atomicAdd(&dynamic[t % 8], 1);  // finds uninitialized
  __syncthreads();
  if (t < 8) b.out[t] = dynamic[t];
}

CASE(accumulator_not_cleared, 1, 32) {
  atomicAdd(faulty ? b.fresh : b.out, t);  // finds uninitialized
}

CASE(unwritten_through_shared_and_shuffle, 1, 32) {
  if (t < 16) b.fresh[t] = t;
  dynamic[t] = b.fresh[t];  // finds uninitialized
  __syncwarp();
  b.out[t] = __shfl_sync(kAll, dynamic[31 - t], faulty ? 15 : 16);
}

// Barriers and masks.

CASE(barrier_in_branch, 1, 64) {
  if (!faulty || t < 32) __syncthreads();  // finds divergent-barrier
  b.out[t] = t;                            // and
}

CASE(barrier_in_uneven_loop, 1, 64) {
  if (b.in[t] > 60) return;
  __shared__ volatile int own[64];
  own[t] = t;
  for (int i = 0; i < b.in[faulty ? t / 32 : 1]; ++i) __syncthreads();  // finds divergent-barrier
  b.out[t] = own[t];                                                    // and
}

CASE(barriers_in_both_branches, 1, 64) {
  if (b.in[faulty ? t : 0] <= 16) {
    b.out[t] = 1;
    __syncthreads();  // finds divergent-barrier
    atomicAdd(b.flags, 1);
  } else {
    atomicMax(b.flags + 1, t);
    __syncthreads();  // and
    b.out[t] = 2;
  }
}

CASE(mask_lacks_own_lane, 1, 32) {
  b.out[t] = __ballot_sync(faulty ? 0xffff : kAll, t % 2);  // finds wrong-mask
}

CASE(mask_names_absent_lanes, 1, 32) {
  if (t < 16) b.out[t] = __any_sync(faulty ? kAll : 0xffff, b.in[t]);  // finds wrong-mask
  __syncthreads();
}

CASE(shuffle_from_exited_lane, 1, 32) {
  if (t >= 20) return;
  const int other = __shfl_down_sync(0xfffff, b.in[t], 8);  // finds wrong-mask
  b.out[t] = t + 8 < (faulty ? 32 : 20) ? other : 0;
}

// It leaves the context unusable.
CASE(warps_wait_for_each_other, 1, 64) {
  asm volatile("barrier.sync %0, 64;" ::"r"(1 + faulty * (t / 32)) : "memory");  // finds deadlock
}

// Local memory, registers and matrices.

CASE(local_array_into_the_next, 1, 32) {
  int first[8], second[8];
  for (int i = 0; i < 8; ++i) first[i] = second[i] = i;
  first[b.in[t % 7] + faulty] = t;  // finds out-of-bounds
  b.out[t] = first[b.in[t] % 8] + second[b.in[t] % 8];
}

CASE(sum_without_start, 1, 32) {
  float sum;
  if constexpr (!faulty) sum = 0;
#pragma unroll 1
  for (int i = 0; i < b.in[3]; ++i) sum += b.in[i];  // finds uninitialized
  b.out[t] = sum;
}

CASE(local_array_partly_set, 1, 32) {
  int counts[8];
  for (int i = 0; i < b.in[7 - faulty]; ++i) counts[i] = i;
  b.out[t] = 2 * counts[b.in[t] % 8];  // finds uninitialized
}

CASE(tile_loaders_leave_early, 1, 64) {
  int sum = 0;
#pragma unroll 1
  for (int first = 0; first <= (faulty ? t : 63); first += 32) {
    if (t < 32) dynamic[t] = b.in[first + t];  // and
    __syncthreads();                           // finds divergent-barrier
    sum += dynamic[t % 32];                    // also
    __syncthreads();
  }
  b.out[t] = sum;
}

CASE(misaligned_ldmatrix, 1, 32) {
  __shared__ __align__(16) int rows[40];
  rows[t] = rows[32 + t % 8] = 1;
  __syncwarp();
  const unsigned row = __cvta_generic_to_shared(rows + 4 * (t % 8) + 2 * faulty);
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(b.out[t]) : "r"(row));  // finds misaligned
}

CASE(misaligned_wmma_stride, 1, 32) {
  using namespace nvcuda::wmma;
  fragment<accumulator, 8, 8, 32, int> sums;
  load_matrix_sync(sums, b.in, faulty ? 10 : 12, mem_row_major);  // finds misaligned
  store_matrix_sync(b.out, sums, 8, mem_row_major);
}

// Faults of one late block among many, which compiled code must hand to the interpreter.

__device__ bool is_late() { return blockIdx.x == 50; }

CASE(late_shared_race, 64, 128) {
  dynamic[t] = b.in[t];  // and
  if (!faulty || !is_late()) __syncthreads();
  if (t < 4) b.out[4 * blockIdx.x + t] = dynamic[127 - t];  // finds race
}

CASE(late_shared_overrun, 64, 128) {
  dynamic[t + (faulty && is_late() ? 4096 : 0)] = t;  // finds out-of-bounds
  __syncthreads();
  if (t < 4 && !is_late()) b.out[4 * blockIdx.x + t] = dynamic[t];
}

CASE(late_global_overrun, 64, 128) {
  if (t < 4) b.out[4 * blockIdx.x + t] = b.in[t + (faulty && is_late() ? kCount : 0)];  // finds out-of-bounds
}

CASE(late_block_takes_anothers_part, 64, 128) {
  if (t < 4) b.out[4 * (blockIdx.x - (faulty && is_late())) + t] = blockIdx.x + 1;  // finds race
}

CASE(late_update_of_unwritten, 64, 128) {
  if (t >= 4) return;
  volatile int skips = faulty && is_late();
  int* own = b.fresh + 4 * blockIdx.x + t;
  if (!skips) *own = 1;
  *own += own[skips - skips] + 1;  // finds uninitialized
}
