// Faults in the order of streams and the host. `finds KIND` marks one side of each, and `and` the other.
#include <cublas_v2.h>
#include <nvtx3/nvToolsExtMem.h>
#include <unistd.h>

#include "cases.cuh"

constexpr size_t kBytes = kCount * sizeof(int);

__global__ void fill(int* to, int value) { to[threadIdx.x] = value + threadIdx.x; }
__global__ void copy(int* to, const int* from) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void fill_every_other(int* to) { to[2 * threadIdx.x] = threadIdx.x + size_t(to) % 8; }
__global__ void raise_flag(volatile int* flag) {
  __threadfence_system();
  *flag = 1;
}
__global__ void await_flag(volatile int* flag) {
  while (!*flag) {
  }
}

cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, flags);
  return stream;
}

cudaEvent_t record(cudaStream_t stream) {
  cudaEvent_t event;
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaEventRecord(event, stream);
  return event;
}

// The work is done by then, which orders nothing.
void linger() { usleep(30'000); }

HOST_CASE(two_kernels) {
  const cudaStream_t first = new_stream(), second = new_stream();
  fill<<<1, kCount, 0, first>>>(b.flags, 1);  // and
  linger();
  if (!faulty) cudaStreamWaitEvent(second, record(first));
  copy<<<1, kCount, 0, second>>>(b.out, b.flags);  // finds race
}

HOST_CASE(order_through_an_idle_stream) {
  const cudaStream_t first = new_stream(), middle = new_stream(), last = new_stream();
  fill<<<1, kCount, 0, first>>>(b.flags, 1);  // and
  linger();
  if (!faulty) cudaStreamWaitEvent(middle, record(first));
  cudaStreamWaitEvent(last, record(middle));
  copy<<<1, kCount, 0, last>>>(b.out, b.flags);  // finds race
}

HOST_CASE(event_recorded_too_early) {
  const cudaStream_t first = new_stream(), second = new_stream();
  cudaEvent_t event = record(first);
  cudaMemsetAsync(b.flags, 1, kBytes, first);  // and
  if (!faulty) event = record(first);
  cudaEventSynchronize(event);
  cudaMemcpyAsync(b.out, b.flags, kBytes, cudaMemcpyDeviceToDevice, second);  // finds race
}

HOST_CASE(default_stream_orders_only_blocking_ones) {
  cudaMemset(b.flags, 1, kBytes);  // and
  linger();
  const cudaStream_t stream = new_stream(faulty ? cudaStreamNonBlocking : cudaStreamDefault);
  copy<<<1, kCount, 0, stream>>>(b.out, b.flags);  // finds race
  if (!faulty) cudaMemset(b.flags, 2, kBytes);
}

HOST_CASE(a_query_is_a_wait) {
  const cudaStream_t stream = new_stream();
  fill<<<1, kCount, 0, stream>>>(b.out, 1);  // and
  while (!faulty && cudaStreamQuery(stream) == cudaErrorNotReady) {
  }
  cudaMemcpy(b.host, b.out, kBytes, cudaMemcpyDeviceToHost);  // finds race
}

HOST_CASE(interleaved_halves) {
  fill_every_other<<<1, kCount / 2, 0, new_stream()>>>(b.out + 1);  // and
  if (!faulty) fill_every_other<<<1, kCount / 2, 0, new_stream()>>>(b.out);
  if (faulty) fill<<<1, 2, 0, new_stream()>>>(b.out, 9);  // finds race
}

HOST_CASE(the_same_values_twice) {
  fill<<<1, kCount, 0, new_stream()>>>(b.out, 1);  // and
  linger();
  fill<<<1, kCount, 0, new_stream()>>>(b.out, 1 + faulty);  // finds race
}

HOST_CASE(flag_between_kernels) {
  const cudaStream_t producer = new_stream(), consumer = new_stream();
  if (!faulty) await_flag<<<1, 1, 0, consumer>>>(b.flags);
  copy<<<1, kCount, 0, consumer>>>(b.fresh, b.out);  // and
  fill<<<1, kCount, 0, producer>>>(b.out, 1);        // finds race
  raise_flag<<<1, 1, 0, producer>>>(b.flags);
}

HOST_CASE(graph_branches) {
  const cudaStream_t trunk = new_stream(), branch = new_stream();
  cudaStreamBeginCapture(trunk, cudaStreamCaptureModeGlobal);
  cudaStreamWaitEvent(branch, record(trunk));
  fill<<<1, kCount, 0, trunk>>>(b.flags, 1);
  copy<<<1, kCount, 0, branch>>>(b.out, faulty ? b.flags : b.in);
  cudaStreamWaitEvent(trunk, record(branch));
  copy<<<1, kCount, 0, trunk>>>(b.flags, b.out);
  cudaGraph_t graph;
  cudaGraphExec_t instance;
  cudaStreamEndCapture(trunk, &graph);
  cudaGraphInstantiate(&instance, graph);
  for (int round = 0; round < 2; ++round) cudaGraphLaunch(instance, trunk);  // finds race
}

HOST_CASE(used_before_allocation) {
  const cudaStream_t owner = new_stream(), user = new_stream();
  int* scratch;
  cudaMallocAsync(&scratch, kBytes, owner);  // and
  if (!faulty) cudaStreamWaitEvent(user, record(owner));
  fill<<<1, kCount, 0, user>>>(scratch, 1);  // finds race
  cudaDeviceSynchronize();
  cudaFree(scratch);
}

HOST_CASE(freed_in_another_stream) {
  const cudaStream_t owner = new_stream(), user = new_stream();
  int* scratch;
  cudaMallocAsync(&scratch, kBytes, owner);
  cudaStreamWaitEvent(user, record(owner));
  fill<<<1, kCount, 0, user>>>(scratch, 1);  // and
  linger();
  if (!faulty) cudaStreamWaitEvent(owner, record(user));
  cudaFreeAsync(scratch, owner);  // finds use-after-free
}

HOST_CASE(host_reads_before_the_copy) {
  const cudaStream_t stream = new_stream();
  cudaMemcpyAsync(b.pinned, b.in, kBytes, cudaMemcpyDeviceToHost, stream);  // and
  if (!faulty) cudaStreamSynchronize(stream);
  b.host[0] = b.pinned[7];  // finds race
}

HOST_CASE(host_refills_a_copys_source) {
  cudaMemcpyAsync(b.out, b.pinned, kBytes, cudaMemcpyHostToDevice, new_stream());  // and
  b.host[0] = b.pinned[7];
  if (faulty) b.pinned[7] = 1;  // finds race
}

HOST_CASE(host_uses_the_other_half) {
  cudaMemcpyAsync(b.pinned, b.in, faulty ? kBytes : kBytes / 2, cudaMemcpyDeviceToHost, new_stream());  // and
  b.pinned[kCount - 1] = 1;                                                                             // finds race
}

HOST_CASE(host_reads_managed_memory) {
  int* managed;
  cudaMallocManaged(&managed, kBytes);
  b.pinned[0] = 0;
  fill<<<1, kCount>>>(managed, 1);  // and
  if (!faulty) raise_flag<<<1, 1>>>(b.pinned);
  while (!faulty && !*static_cast<volatile int*>(b.pinned)) {
  }
  b.host[0] = managed[3];  // finds race
  cudaFree(managed);
}

HOST_CASE(a_host_function_is_in_its_stream) {
  const cudaStream_t stream = new_stream();
  cudaMemcpyAsync(b.pinned, b.in, kBytes, cudaMemcpyDeviceToHost, stream);  // and
  if (!faulty) cudaLaunchHostFunc(stream, [](void* pinned) { ++*static_cast<int*>(pinned); }, b.pinned);
  if (faulty) ++b.pinned[0];  // finds race
}

cublasHandle_t blas() {
  cublasHandle_t handle;
  cublasCreate(&handle);
  return handle;
}

HOST_CASE(library_reads_unwritten) {
  float sum;
  fill<<<1, kCount - faulty>>>(b.fresh, 1);
  cublasSasum(blas(), kCount, reinterpret_cast<float*>(b.fresh), 1, &sum);  // finds uninitialized
}

HOST_CASE(library_in_another_stream) {
  const cudaStream_t stream = new_stream();
  const cublasHandle_t handle = blas();
  if (!faulty) cublasSetStream(handle, stream);
  fill<<<1, kCount, 0, stream>>>(b.flags, 1);                                                             // and
  cublasScopy(handle, kCount, reinterpret_cast<float*>(b.flags), 1, reinterpret_cast<float*>(b.out), 1);  // finds race
}

HOST_CASE(launch_is_refused_unseen) {
  fill<<<1, 2048>>>(b.out, 1);  // finds unchecked-error
  if (!faulty) cudaGetLastError();
}

HOST_CASE(copy_is_refused_unseen) {
  const cudaError_t error = cudaMemcpy(b.out, b.in, kBytes, cudaMemcpyKind(7));  // finds unchecked-error
  if (!faulty) cudaGetErrorString(error);
}

// Two pieces side by side.
struct Pool {
  explicit Pool(int* memory) {
    const nvtxMemVirtualRangeDesc_t whole{kBytes, memory}, pieces[] = {{128, memory}, {128, memory + 64}};
    const nvtxMemHeapDesc_t heap{
        NVTX_EXT_COMPATID_MEM,         sizeof heap,  0,     NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
        NVTX_MEM_TYPE_VIRTUAL_ADDRESS, sizeof whole, &whole};
    const nvtxMemRegionsRegisterBatch_t batch{
        NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, nvtxMemHeapRegister(domain, &heap), 2,
        sizeof whole,          pieces};
    nvtxMemRegionsRegister(domain, &batch);
  }
  void release(const int* piece) const {
    const nvtxMemRegionRef_t reference{piece};
    const nvtxMemRegionsUnregisterBatch_t batch{
        NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_REGION_REF_TYPE_POINTER, 1, sizeof reference, &reference};
    nvtxMemRegionsUnregister(domain, &batch);
  }

  nvtxDomainHandle_t domain = nvtxDomainCreateA("pool");
};

HOST_CASE(overrun_of_a_pools_piece) {
  const Pool pool(b.out);
  fill<<<1, 32 + faulty>>>(b.out, 1);  // finds out-of-bounds
}

HOST_CASE(use_of_a_freed_piece) {
  const Pool pool(b.out);
  if (faulty) pool.release(b.out + 64);
  fill<<<1, 32>>>(b.out + 64, 1);  // finds use-after-free
  if (!faulty) pool.release(b.out + 64);
}
