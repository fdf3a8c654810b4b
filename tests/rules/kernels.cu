// What a kernel may touch, and what a launch may ask for.
#include <cuda_fp16.h>
#include <mma.h>

#include "probe.hpp"

__global__ void copy_word(int* to, const int* from) { *to = *from; }

// Some machines let kernels reach all host memory, and say so in an attribute.
void show_if_access_fits_attribute() {
  const bool is_allowed = attribute(cudaDevAttrPageableMemoryAccess);
  show((outcome() == cudaSuccess) == is_allowed ? "as-the-attribute-says" : "against-the-attribute");
}

PROBE(host_memory_kernel_reads_malloc) {
  copy_word<<<1, 1>>>(on_device(), static_cast<int*>(calloc(1024, 4)));
  show_if_access_fits_attribute();
}

struct Table {
  int* rows[2];
};
__global__ void read_table(int* to, const Table* table) { *to = table->rows[1][0]; }

PROBE(host_memory_inside_copied_struct) {
  std::vector<int> row(64);
  const Table table{{row.data(), row.data()}};
  Table* copy = on_device<Table>(1);
  must(cudaMemcpy(copy, &table, sizeof table, cudaMemcpyHostToDevice));
  read_table<<<1, 1>>>(on_device(), copy);
  show_if_access_fits_attribute();
}

__device__ int device_words[64];

PROBE(host_memory_after_unregister) {
  int* words = static_cast<int*>(aligned_alloc(4096, 4096));
  must(cudaHostRegister(words, 4096, 0));
  must(cudaHostUnregister(words));
  copy_word<<<1, 1>>>(words, on_device());
  show_if_access_fits_attribute();
}

PROBE(host_memory_registered_read_only_is_written) {
  int* words = static_cast<int*>(aligned_alloc(4096, 4096));
  memset(words, 0, 4096);
  must(cudaHostRegister(words, 4096, cudaHostRegisterReadOnly));
  copy_word<<<1, 1>>>(words, on_device());
  show(outcome());
}

PROBE(host_memory_pinned_is_reachable) {
  int* words;
  must(cudaMallocHost(&words, 4096));
  copy_word<<<1, 1>>>(words, on_device());
  show(outcome());
}

PROBE(device_memory_read_by_host) { show(*static_cast<volatile int*>(on_device())); }

PROBE(device_memory_of_variable_read_by_host) {
  void* address;
  must(cudaGetSymbolAddress(&address, device_words));
  show(*static_cast<volatile int*>(address));
}

PROBE(overrun_one_past_large_allocation) {
  int* out = on_device();
  constexpr size_t kCount = 16 << 20;
  copy_word<<<1, 1>>>(on_device(kCount) + kCount, out);
  show(outcome());
}

PROBE(freed_pool_allocation_is_used) {
  int* words;
  must(cudaMallocAsync(&words, 4096, 0));
  must(cudaFreeAsync(words, 0));
  must(cudaDeviceSynchronize());
  copy_word<<<1, 1>>>(words, words + 1);
  show(outcome());
}

PROBE(graph_allocation_is_used_before_launch) {
  cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  int* words;
  must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  must(cudaMallocAsync(&words, 4 << 20, stream));
  must(cudaStreamEndCapture(stream, &graph));
  copy_word<<<1, 1>>>(words, words + 1);
  show(outcome());
}

// Every value stays live across the loop, so it needs a register for each.
template <int kValues, typename T>
__global__ void hungry(T* data, int rounds) {
  T values[kValues];
#pragma unroll
  for (int i = 0; i < kValues; ++i) values[i] = data[i];
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < kValues; ++i) values[i] = values[i] * values[(i + 1) % kValues] + T(threadIdx.x);
  }
#pragma unroll
  for (int i = 0; i < kValues; ++i) data[i] = values[i];
}

PROBE(registers_100_floats_in_1024_threads) {
  hungry<100><<<1, 1024>>>(on_device<float>(), 2);
  show(outcome());
}

PROBE(registers_100_floats_in_256_threads) {
  hungry<100><<<1, 256>>>(on_device<float>(), 2);
  show(outcome());
}

PROBE(registers_limit_reported_block_size) {
  cudaFuncAttributes attributes;
  must(cudaFuncGetAttributes(&attributes, hungry<100, float>));
  show(attributes.numRegs >= 100);
  show(attributes.maxThreadsPerBlock < 1024);
}

PROBE(registers_limit_cooperative_grid) {
  float* data = on_device<float>();
  int rounds = 1;
  void* arguments[] = {&data, &rounds};
  show(cudaLaunchCooperativeKernel((void*)hungry<100, float>, 4 * attribute(cudaDevAttrMultiProcessorCount), 256,
                                   arguments));
}

__global__ void poke_dynamic_shared(int* out, int index) {
  extern __shared__ int dynamic_words[];
  volatile int* words = dynamic_words;
  words[index + int(threadIdx.x)] = 1;
  __syncthreads();
  out[threadIdx.x] = words[index];
}

PROBE(shared_size_given_in_elements) {
  poke_dynamic_shared<<<1, 256, 256>>>(on_device(), 0);
  show(outcome());
}

PROBE(shared_size_forgotten) {
  poke_dynamic_shared<<<1, 256>>>(on_device(), 0);
  show(outcome());
}

PROBE(shared_dynamic_overrun_by_512_bytes) {
  poke_dynamic_shared<<<1, 1, 4096 + 128>>>(on_device(), (4096 + 128 + 512) / 4);
  show(outcome());
}

__global__ void poke_static_shared(int* out, int index) {
  __shared__ volatile int words[32];
  words[threadIdx.x] = 0;
  *out = words[index];
}

PROBE(shared_static_index_far_below) {
  poke_static_shared<<<1, 1>>>(on_device(), -600);
  show(outcome() != cudaSuccess ? "faults" : "runs");
}

template <int kWords>
__device__ __noinline__ int descend(int depth) {
  volatile int frame[kWords];
  for (int i = 0; i < kWords; ++i) frame[i] = depth + i;
  return depth == 0 ? 0 : descend<kWords>(depth - 1) + frame[depth % kWords];
}
template <int kWords>
__global__ void recurse(int* out, int depth) {
  *out = descend<kWords>(depth);
}

PROBE(stack_recursion_of_4k_under_default_limit) {
  recurse<32><<<1, 32>>>(on_device(), 32);
  show(outcome() != cudaSuccess ? "faults" : "runs");
}

PROBE(stack_recursion_within_raised_limit) {
  must(cudaDeviceSetLimit(cudaLimitStackSize, 16384));
  recurse<32><<<1, 32>>>(on_device(), 32);
  show(outcome());
}

__global__ void use_alloca(int* out, int count) {
  volatile int* words = static_cast<int*>(alloca(count * sizeof(int)));
  for (int i = 0; i < count; ++i) words[i] = i;
  *out = words[count / 2];
}

PROBE(stack_alloca_of_8k_under_default_limit) {
  use_alloca<<<1, 32>>>(on_device(), 2048);
  show(outcome() != cudaSuccess ? "faults" : "runs");
}

__global__ void heap_take(void** out, size_t bytes) { *out = bytes ? malloc(bytes) : nullptr; }

void* from_device_heap(size_t bytes) {
  void** slot = on_device<void*>(1);
  heap_take<<<1, 1>>>(slot, bytes);
  return fetch(slot);
}

PROBE(heap_block_copied_by_host) {
  int word;
  show(cudaMemcpy(&word, from_device_heap(256), 4, cudaMemcpyDeviceToHost));
}

PROBE(heap_whole_in_one_block) { show(from_device_heap(8 << 20) != nullptr); }

PROBE(heap_limit_set_after_kernel_that_could_allocate) {
  from_device_heap(0);
  show(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 20));
}

__global__ void heap_count_failures(int* failures, int each, int bytes) {
  for (int i = 0; i < each; ++i) {
    if (malloc(bytes)) continue;
    atomicAdd(failures, 1);
    return;
  }
}

PROBE(heap_runs_out_with_400k_blocks_of_16_bytes) {
  int* failures = on_device();
  heap_count_failures<<<50, 256>>>(failures, 32, 16);
  show(fetch(failures) > 0);
}

__global__ void print_if(bool wanted) {
  if (wanted) printf("%s", "");
}

PROBE(printf_limit_set_after_use) {
  print_if<<<1, 1>>>(true);
  must(outcome());
  show(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 32 << 20));
}

__global__ void ldg_elsewhere(int* out, int where) {
  __shared__ int in_shared[32];
  int in_local[4] = {1, 2, 3, 4};
  in_shared[threadIdx.x] = 5;
  __syncthreads();
  const int* volatile chosen = where == 0 ? in_shared : where == 1 ? in_local : out;
  *out = __ldg(chosen);
}

PROBE(space_ldg_of_shared) {
  ldg_elsewhere<<<1, 32>>>(on_device(), 0);
  show(outcome() != cudaSuccess ? "faults" : "runs");
}

__global__ void publish_shared(int** slot) {
  __shared__ int words[32];
  words[0] = 1;
  *slot = words;
}

PROBE(space_shared_pointer_in_next_kernel) {
  int** slot = on_device<int*>(1);
  publish_shared<<<1, 1>>>(slot);
  copy_word<<<1, 1>>>(on_device(), fetch(slot));
  show(outcome() != cudaSuccess ? "faults" : "runs");
}

template <typename Layout>
__global__ void load_tile(const half* from, int stride, bool through_shared, float* out) {
  using namespace nvcuda::wmma;
  __shared__ __align__(128) half staged[1024];
  for (int i = threadIdx.x; i < 1024; i += 32) staged[i] = 1;
  __syncthreads();
  fragment<matrix_a, 16, 16, 16, half, Layout> a;
  if (through_shared) {
    load_matrix_sync(a, staged + uintptr_t(from) % 256 / 2, stride);
  } else {
    load_matrix_sync(a, from, stride);
  }
  float sum = 0;
  for (int i = 0; i < a.num_elements; ++i) sum += float(a.x[i]);
  out[threadIdx.x] = sum;
}

PROBE(aligned_wmma_shared_stride_of_18) {
  load_tile<nvcuda::wmma::row_major><<<1, 32>>>(on_device<half>(), 18, true, on_device<float>());
  show(outcome());
}

__global__ void store_tile(float* to, int stride) {
  using namespace nvcuda::wmma;
  fragment<accumulator, 16, 16, 16, float> c;
  fill_fragment(c, 1);
  store_matrix_sync(to, c, stride, mem_row_major);
}

PROBE(aligned_wmma_store_start_off_by_4_bytes) {
  store_tile<<<1, 32>>>(on_device<float>() + 1, 16);
  show(outcome());
}

template <bool kTransposed>
__global__ void load_matrix(unsigned* out, int row_bytes) {
  __shared__ __align__(128) char bytes[2048];
  bytes[threadIdx.x] = 0;
  const unsigned address = __cvta_generic_to_shared(bytes) + threadIdx.x % 8 * row_bytes;
  unsigned word;
  if (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%0}, [%1];" : "=r"(word) : "r"(address) : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(word) : "r"(address) : "memory");
  }
  out[threadIdx.x] = word;
}

PROBE(aligned_ldmatrix_rows_of_24_bytes) {
  load_matrix<false><<<1, 32>>>(on_device<unsigned>(), 24);
  show(outcome());
}

__global__ void named_barrier(int* out, int number, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
  out[threadIdx.x] = 1;
}

PROBE(barrier_count_of_48_in_register) {
  named_barrier<<<1, 64>>>(on_device(), 1, 48);
  show(outcome());
}

void show_read_in_forked_child(const int* word) {
  const pid_t child = fork();
  if (child == 0) _exit(*static_cast<const volatile int*>(word) != 7);
  int status = 0;
  waitpid(child, &status, 0);
  show(status == 0 ? "child-reads-it" : WIFSIGNALED(status) ? "child-dies" : "child-reads-other");
}

PROBE(fork_child_reads_pinned) {
  int* word;
  must(cudaMallocHost(&word, 4096));
  *word = 7;
  show_read_in_forked_child(word);
}

PROBE(fork_child_reads_managed) {
  int* word;
  must(cudaMallocManaged(&word, 4096));
  *word = 7;
  show_read_in_forked_child(word);
}

PROBE(heap_of_many_blocks_within_limit) {
  int* failures = on_device();
  heap_count_failures<<<4, 256>>>(failures, 4, 256);
  show(fetch(failures));
}

PROBE(aligned_wmma_shared_padded_stride_of_24) {
  load_tile<nvcuda::wmma::row_major><<<1, 32>>>(on_device<half>(), 24, true, on_device<float>());
  show(outcome());
}

PROBE(shared_dynamic_last_word) {
  poke_dynamic_shared<<<1, 1, 4100>>>(on_device(), 1024);
  show(outcome());
}

// Returns when a kernel has faulted, without a call that waits or queries.
void cause_fault(int* words) {
  static volatile bool has_ended;
  copy_word<<<1, 1>>>(nullptr, words);
  if (cudaStreamAddCallback(0, [](cudaStream_t, cudaError_t, void*) { has_ended = true; }, nullptr, 0)) return;
  while (!has_ended) usleep(1000);
}

PROBE(fault_is_returned_by_next_launch) {
  int* words = on_device();
  cause_fault(words);
  copy_word<<<1, 1>>>(words, words);
  show(cudaGetLastError());
}

__global__ void copy_if(int* to, const int* from, bool wanted) {
  if (wanted) *to = *from;
}

PROBE(more_host_pointer_is_given_but_not_used) {
  int word = 0;
  copy_if<<<4, 64>>>(on_device(), &word, false);
  show(outcome());
}

__global__ void copy_in_last_block(int* to, const int* from) {
  if (blockIdx.x == gridDim.x - 1) *to = *from;
}

PROBE(more_host_pointer_is_used_by_last_block_of_a_later_launch) {
  int* words = on_device();
  const int word = 0;
  for (int i = 0; i < 100; ++i) copy_in_last_block<<<512, 64>>>(words, words + 1);
  copy_in_last_block<<<512, 64>>>(words, &word);
  show(outcome());
}

__device__ int* kept_pointer;
__global__ void write_through_variable() { *kept_pointer = 1; }

PROBE(more_host_pointer_is_kept_in_a_variable) {
  const int* word = new int;
  must(cudaMemcpyToSymbol(kept_pointer, &word, sizeof word));
  write_through_variable<<<64, 64>>>();
  show(outcome());
}

__constant__ int constant_words[4] = {1, 2, 3, 4};
struct Words {
  int each[4];
};

__global__ void sum_each_space(int* out, const int* pinned, const int* managed, const __grid_constant__ Words given) {
  __shared__ int in_shared[4];
  int in_local[4] = {1, 2, 3, 4};
  in_shared[1] = 2;
  int* on_heap = new int[4]{1, 2, 3, 4};
  const int* volatile places[] = {in_shared, in_local, constant_words, given.each, on_heap, pinned, managed};
  for (const int* place : places) *out += place[1];
}

PROBE(more_generic_pointers_reach_every_space) {
  int *out = on_device(), *pinned, *managed;
  must(cudaMallocHost(&pinned, 16));
  must(cudaMallocManaged(&managed, 16));
  pinned[1] = managed[1] = 2;
  sum_each_space<<<1, 1>>>(out, pinned, managed, {{1, 2, 3, 4}});
  show(outcome());
  show(fetch(out));
}

PROBE(more_device_memory_is_written_by_host_after_many_launches) {
  int* words = on_device(1 << 20);
  for (int i = 0; i < 2000; ++i) copy_word<<<1, 1>>>(words, words + 1);
  must(outcome());
  *static_cast<volatile int*>(words) = 1;
}

PROBE(more_shared_memory_is_used_to_the_end_of_its_granule) {
  poke_dynamic_shared<<<1, 1, 300>>>(on_device(), 380 / 4);
  show(outcome());
  poke_dynamic_shared<<<1, 1, 300>>>(on_device(), 384 / 4);
  show(outcome());
}

PROBE(more_shared_size_given_in_elements_to_a_large_grid) {
  poke_dynamic_shared<<<4096, 256, 256>>>(on_device(), 0);
  show(outcome());
}

PROBE(more_stack_holds_shallow_recursion) {
  recurse<32><<<1, 32>>>(on_device(), 4);
  show(outcome());
  recurse<1><<<1, 32>>>(on_device(), 20);
  show(outcome());
  use_alloca<<<1, 32>>>(on_device(), 200);
  show(outcome());
}

PROBE(more_heap_holds_90k_bytes_one_by_one) {
  int* failures = on_device();
  heap_count_failures<<<10, 1000>>>(failures, 9, 1);
  show(fetch(failures));
  heap_count_failures<<<10, 1000>>>(failures, 2, 1);
  show(fetch(failures) > 0);
}

PROBE(more_heap_holds_7_mib_in_one_block) { show(from_device_heap(7 << 20) != nullptr); }

PROBE(more_limits_are_set_after_a_kernel_that_uses_neither) {
  copy_word<<<1, 1>>>(on_device(), on_device());
  must(outcome());
  show(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
  show(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 16 << 20));
}

PROBE(more_registers_fit_the_suggested_block) {
  int grid, block;
  must(cudaOccupancyMaxPotentialBlockSize(&grid, &block, hungry<100, float>));
  hungry<100><<<1, block>>>(on_device<float>(), 2);
  show(outcome());
}

// Memory of device 1, with device 0 current. With one device there is nothing to show.
int* on_peer() {
  if (cudaSetDevice(1) != cudaSuccess) _exit(0);
  int* words = on_device();
  must(cudaSetDevice(0));
  return words;
}

PROBE(peer_memory_is_used_without_access) {
  const int* words = on_peer();
  copy_word<<<1, 1>>>(on_device(), words);
  show(outcome());
}

PROBE(peer_memory_is_used_with_access_and_then_without) {
  const int* words = on_peer();
  must(cudaDeviceEnablePeerAccess(1, 0));
  copy_word<<<1, 1>>>(on_device(), words);
  show(outcome());
  must(cudaDeviceDisablePeerAccess(1));
  copy_word<<<1, 1>>>(on_device(), words);
  show(outcome());
}
