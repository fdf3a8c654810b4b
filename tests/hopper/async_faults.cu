// Usage: async_faults faulty|correct [CASE...]
//
// Each kernel's first block should copy `in` to `out`; the program prints whether it did. A comment `finds KIND` marks
// where a faulty case is reported, and `and` another line that the finding names.
#include <cooperative_groups.h>
#include <cuda_pipeline_primitives.h>

#include <cstdio>
#include <cuda/atomic>
#include <cuda/ptx>
#include <map>
#include <numeric>
#include <string>
#include <vector>

namespace ptx = cuda::ptx;

constexpr int kThreads = 128;
__device__ constexpr unsigned kBytes = kThreads * sizeof(int);

struct Shared {
  alignas(128) int tile[kThreads];
  uint64_t full;
};

using Kernel = void (*)(const int*, int*);
std::map<std::string, std::pair<Kernel, Kernel>> cases;
std::map<std::string, int> cluster_sizes;

__device__ void sync_cluster() { cooperative_groups::this_cluster().sync(); }

#define CASE(name, blocks)                                                                           \
  template <bool faulty>                                                                             \
  __device__ __forceinline__ void body_##name(const int* in, int* out, Shared& s, int t);            \
  template <bool faulty>                                                                             \
  __global__ void __cluster_dims__(blocks) __maxnreg__(128) name(const int* in, int* out) {          \
    __shared__ Shared s;                                                                             \
    s.tile[threadIdx.x] = -1;                                                                        \
    if (threadIdx.x == 0) ptx::mbarrier_init(&s.full, 1);                                            \
    ptx::fence_proxy_async();                                                                        \
    sync_cluster();                                                                                  \
    body_##name<faulty>(in, out, s, threadIdx.x);                                                    \
  }                                                                                                  \
  const bool has_##name = (cases[#name] = {name<false>, name<true>}, cluster_sizes[#name] = blocks); \
  template <bool faulty>                                                                             \
  __device__ __forceinline__ void body_##name(const int* in, int* out, Shared& s, int t)

// Macros, so that their instructions stand at the lines that use them.
#define EXPECT(bytes) \
  ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &s.full, bytes)
#define LOAD(to, from, bytes) ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, to, from, bytes, &s.full)
#define STORE(to, from) ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, to, from, kBytes)
#define WAIT(parity) while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, &s.full, parity))

__device__ void publish_tile() {
  ptx::fence_proxy_async();
  __syncthreads();
}

__device__ void drain() {
  ptx::cp_async_bulk_commit_group();
  ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
}

__device__ void drain_reads() {
  ptx::cp_async_bulk_commit_group();
  ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
}

template <typename T>
__device__ T* in_block(T* pointer, int rank) {
  return cooperative_groups::this_cluster().map_shared_rank(pointer, rank);
}

// Missing waits.

CASE(copy_without_wait, 1) {
  __pipeline_memcpy_async(&s.tile[t], &in[t], sizeof(int));  // and
  __pipeline_commit();
  __pipeline_wait_prior(faulty);
  out[t] = s.tile[t];  // finds race
}

CASE(load_without_wait, 1) {
  if (t == 0) EXPECT(kBytes);
  if (t == 0) LOAD(s.tile, in, kBytes);  // and
  __syncthreads();
  if (!faulty) WAIT(0) {
    }
  out[t] = s.tile[t];  // finds race
}

CASE(only_one_warp_waits, 1) {
  if (t == 0) EXPECT(kBytes);
  if (t == 0) LOAD(s.tile, in, kBytes);  // and
  if (t < 32) WAIT(0) {
    }
  if (!faulty) __syncthreads();
  out[t] = s.tile[t];  // finds race
}

CASE(source_reused_too_soon, 1) {
  s.tile[t] = in[t];
  publish_tile();
  if (t == 0) STORE(out, s.tile);  // and
  if (t == 0 && !faulty) drain_reads();
  __syncthreads();
  s.tile[t] = 0;  // finds race
}

CASE(result_read_after_waiting_for_reads, 1) {
  s.tile[t] = in[t] - 1;
  publish_tile();
  if (t == 0) STORE(out, s.tile);  // and
  if (t == 0 && faulty) drain_reads();
  if (t == 0 && !faulty) drain();
  __syncthreads();
  ++out[t];  // finds race
}

CASE(lanes_store_over_each_other, 1) {
  s.tile[t] = in[t];
  publish_tile();
  const int* from = s.tile + 4 * t * faulty;
  if (t < 2) ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, out, from, 16);  // finds race
  drain();
  if (t >= 4) out[t] = s.tile[t];
}

CASE(load_over_unread_tile, 1) {
  const int old = s.tile[t];  // and
  if (!faulty) __syncthreads();
  if (t == kThreads - 1) EXPECT(kBytes);
  if (t == kThreads - 1) LOAD(s.tile, in, kBytes);  // finds race
  WAIT(0) {}
  out[t] = s.tile[t] + old + 1;
}

CASE(remote_store_without_wait, 2) {
  if (blockIdx.x == 1) ptx::st_async(in_block(&s.tile[t], 0), in[t], in_block(&s.full, 0));  // and
  if (blockIdx.x == 0 && t == 0) EXPECT(kBytes);
  sync_cluster();
  if (blockIdx.x == 0 && !faulty) WAIT(0) {
    }
  if (blockIdx.x == 0) out[t] = s.tile[t];  // finds race
}

CASE(neighbour_read_without_barrier, 2) {
  if (blockIdx.x == 1) s.tile[t] = in[t];  // finds race
  if (!faulty) sync_cluster();
  if (blockIdx.x == 0) out[t] = *in_block(&s.tile[t], 1);  // and
  sync_cluster();
}

// Proxy fences.

CASE(store_without_proxy_fence, 1) {
  s.tile[t] = in[t];  // and
  if (!faulty) ptx::fence_proxy_async();
  __syncthreads();
  if (t == 0) STORE(out, s.tile);  // finds proxy-fence
  drain();
}

CASE(proxy_fence_before_barrier, 1) {
  s.tile[t] = in[t];  // and
  if (t == 0 && faulty) ptx::fence_proxy_async();
  __syncthreads();
  if (t == 0 && !faulty) ptx::fence_proxy_async();
  if (t == 0) STORE(out, s.tile);  // finds proxy-fence
  drain();
}

// Counts and phases.

CASE(one_copy_of_two_expected, 1) {
  if (t == 0) {
    EXPECT(faulty ? kBytes / 2 : kBytes);  // finds mbarrier
    LOAD(s.tile, in, kBytes / 2);
    LOAD(s.tile + kThreads / 2, in + kThreads / 2, kBytes / 2);  // and
  }
  WAIT(0) {}
  if (!faulty || t < kThreads / 2) out[t] = s.tile[t];
}

CASE(parity_never_flipped, 1) {
#pragma unroll
  for (int round = 0; round < 2; ++round) {
    if (t == 0) EXPECT(kBytes);
    if (t == 0) LOAD(s.tile, in + kThreads * (1 - round), kBytes);  // and
    __syncthreads();
    WAIT(faulty ? 0 : round) {}  // finds mbarrier
    out[t] = s.tile[t];
    publish_tile();
  }
}

CASE(init_without_barrier, 1) {
  __shared__ uint64_t late;
  __shared__ int is_ready;
  const cuda::atomic_ref<int, cuda::thread_scope_block> flag(is_ready);
  if (t == 0) is_ready = 0;
  __syncthreads();
  if (t == 0) ptx::mbarrier_init(&late, kThreads);  // and
  if (t == 0) flag.store(1, cuda::memory_order_relaxed);
  while (faulty && !flag.load(cuda::memory_order_relaxed)) continue;
  if (!faulty) ptx::barrier_cluster_arrive(ptx::sem_relaxed);
  if (!faulty) ptx::barrier_cluster_wait();
  ptx::mbarrier_arrive(&late);  // finds race
  out[t] = in[t];
}

// Blocks that exit.

CASE(neighbour_has_exited, 2) {
  if (blockIdx.x == 0) s.tile[t] = in[t];
  sync_cluster();
  if (blockIdx.x == 1) out[t] = *in_block(&s.tile[t], 0);  // finds exited-block
  if (!faulty) sync_cluster();
}

CASE(neighbour_may_have_exited, 2) {
  if (blockIdx.x == 1) s.tile[t] = in[t];
  sync_cluster();
  if (blockIdx.x == 0) out[t] = *in_block(&s.tile[t], 1);  // finds exited-block
  if (!faulty) sync_cluster();
}

CASE(exit_before_load_has_landed, 1) {
  if (t == 0) EXPECT(kBytes);
  if (t == 0) LOAD(s.tile, in, kBytes);  // finds exited-block
  if (!faulty) WAIT(0) {
    }
  out[t] = in[t];
}

// Bounds and unwritten memory.

CASE(load_past_end, 1) {
  if (t == 0) EXPECT(kBytes);
  if (t == 0) LOAD(s.tile, in + faulty * (kThreads + 4), kBytes);  // finds out-of-bounds
  WAIT(0) {}
  out[t] = s.tile[t];
}

CASE(load_of_unwritten_memory, 1) {
  if (t == 0) EXPECT(kBytes);
  if (t == 0) LOAD(s.tile, faulty ? out : in, kBytes);
  WAIT(0) {}
  out[t] = s.tile[t];  // finds uninitialized
}

// These leave the context unusable.

CASE(stuck_on_too_many_bytes, 1) {
  if (t == 0) EXPECT(faulty ? 2 * kBytes : kBytes);  // finds mbarrier
  if (t == 0) LOAD(s.tile, in, kBytes);              // and
  WAIT(0) {}
  out[t] = s.tile[t];
}

CASE(stuck_on_too_few_bytes, 1) {
  if (t == 0) EXPECT(faulty ? kThreads : kBytes);  // finds mbarrier
  if (t == 0) LOAD(s.tile, in, kBytes);            // and
  WAIT(0) {}
  out[t] = s.tile[t];
}

CASE(stuck_on_wrong_parity, 1) {
  WAIT(faulty ? 0 : 1) {}  // finds deadlock
  out[t] = in[t];
}

CASE(stuck_on_registers, 1) {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(faulty ? 136 : 128));  // finds deadlock
  out[t] = in[t];
}

int main(int argc, char** argv) {
  std::vector<std::string> names(argv + 2, argv + argc);
  if (names.empty()) {
    for (const auto& [name, kernels] : cases) names.push_back(name);
  }
  std::vector<int> numbers(2 * kThreads), results(kThreads);
  std::iota(numbers.begin(), numbers.end(), 1);
  for (const std::string& name : names) {
    int *in = nullptr, *out = nullptr;
    cudaMalloc(&in, 2 * kBytes);
    cudaMalloc(&out, kBytes);
    cudaMemcpy(in, numbers.data(), 2 * kBytes, cudaMemcpyHostToDevice);
    const Kernel kernel = argv[1] == std::string("faulty") ? cases.at(name).second : cases.at(name).first;
    kernel<<<cluster_sizes[name], kThreads>>>(in, out);
    if (cudaMemcpy(results.data(), out, kBytes, cudaMemcpyDeviceToHost) != cudaSuccess) return 3;
    std::printf("%s %s\n", name.c_str(),
                std::equal(results.begin(), results.end(), numbers.begin()) ? "right" : "wrong");
    cudaFree(in);
    cudaFree(out);
  }
}
