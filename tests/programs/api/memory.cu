// Every kind of linear memory, and the copies and sets over it.
#include <cstdint>

#include "../kernels.cuh"

static cudaPointerAttributes attributes_of(const void* pointer) {
  cudaPointerAttributes attributes;
  OK(cudaPointerGetAttributes(&attributes, pointer));
  return attributes;
}

CASE(device_memory) {
  void* pointer = &pointer;
  OK(cudaMalloc(&pointer, 0));
  EXPECT(pointer == nullptr);
  OK(cudaMallocManaged(&pointer, 0));
  OK(cudaMallocHost(&pointer, 0));
  OK(cudaFreeHost(nullptr));
  EXPECT_CODE(cudaMalloc(static_cast<void**>(nullptr), 4), cudaErrorInvalidValue);

  size_t free = 0;
  size_t total = 0;
  OK(cudaMemGetInfo(&free, &total));
  EXPECT(free > 0 && free <= total);
  EXPECT_CODE(cudaMalloc(&pointer, total + 1), cudaErrorMemoryAllocation);

  int* values = zeros(100);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(values) % 256, 0);
  const cudaPointerAttributes inside = attributes_of(values + 1);
  EXPECT(inside.type == cudaMemoryTypeDevice && inside.devicePointer == values + 1 && inside.hostPointer == nullptr);
  const cudaPointerAttributes host = attributes_of(&free);
  EXPECT_EQ(host.type, cudaMemoryTypeUnregistered);
  EXPECT_EQ(host.device, cudaInvalidDeviceId);
  EXPECT(host.hostPointer == &free);
  EXPECT_CODE(cudaFree(values + 1), cudaErrorInvalidValue);
  EXPECT_CODE(cudaFreeHost(values), cudaErrorInvalidValue);
  OK(cudaFree(values));
  EXPECT_CODE(cudaFree(values), cudaErrorInvalidValue);
}

CASE(pinned_and_registered_memory) {
  int* pinned = nullptr;
  unsigned flags = 0;
  OK(cudaHostAlloc(&pinned, sizeof(int), cudaHostAllocMapped | cudaHostAllocPortable));
  OK(cudaHostGetFlags(&flags, pinned));
  EXPECT_EQ(flags, cudaHostAllocMapped | cudaHostAllocPortable);
  EXPECT_EQ(attributes_of(pinned).type, cudaMemoryTypeHost);
  *pinned = 1;
  add<<<1, 1>>>(pinned, 2);
  OK(cudaDeviceSynchronize());
  EXPECT_EQ(*pinned, 3);
  OK(cudaFreeHost(pinned));

  std::vector<int> ordinary(4096);
  int* mapped = nullptr;
  EXPECT_CODE(cudaHostGetDevicePointer(&mapped, ordinary.data(), 0), cudaErrorInvalidValue);
  OK(cudaHostRegister(ordinary.data(), 4096 * sizeof(int), cudaHostRegisterMapped));
  EXPECT_CODE(cudaHostRegister(ordinary.data(), 16, 0), cudaErrorHostMemoryAlreadyRegistered);
  OK(cudaHostGetDevicePointer(&mapped, ordinary.data(), 0));
  add<<<16, 256>>>(mapped, 4);
  OK(cudaDeviceSynchronize());
  EXPECT(ordinary == std::vector<int>(4096, 4));
  OK(cudaHostUnregister(ordinary.data()));
  EXPECT_CODE(cudaHostUnregister(ordinary.data()), cudaErrorHostMemoryNotRegistered);
}

CASE(managed_memory) {
  int* values = nullptr;
  OK(cudaMallocManaged(&values, 4096));
  EXPECT_EQ(attributes_of(values).type, cudaMemoryTypeManaged);
  values[5] = 1;
#if CUDART_VERSION >= 13000
  OK(cudaMemPrefetchAsync(values, 4096, {cudaMemLocationTypeDevice, 0}, 0));
  OK(cudaMemAdvise(values, 4096, cudaMemAdviseSetReadMostly, {cudaMemLocationTypeDevice, 0}));
#else
  OK(cudaMemPrefetchAsync(values, 4096, cudaCpuDeviceId));
  OK(cudaMemAdvise(values, 4096, cudaMemAdviseSetReadMostly, 0));
#endif
  int read_mostly = 0;
  OK(cudaMemRangeGetAttribute(&read_mostly, sizeof(int), cudaMemRangeAttributeReadMostly, values, 4096));
  EXPECT_EQ(read_mostly, 1);
  add<<<1, 32>>>(values, 2);
  OK(cudaDeviceSynchronize());
  EXPECT_EQ(values[5], 3);
  OK(cudaFree(values));
}

CASE(pools_allocate_in_stream_order) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, 0};
  cudaMemPool_t pool = nullptr;
  OK(cudaMemPoolCreate(&pool, &properties));
  const auto used = [&] {
    uint64_t bytes = 1;
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &bytes));
    return bytes;
  };
  cudaStream_t stream = new_stream();
  int* first = nullptr;
  int* second = nullptr;
  int result = 0;
  OK(cudaMallocFromPoolAsync(&first, 4096, pool, stream));
  OK(cudaMallocAsync(&second, 4096, stream));
  EXPECT_EQ(used(), 4096);
  OK(cudaMemsetAsync(first, 0, 4096, stream));
  add<<<1, 1, 0, stream>>>(first, 6);
  OK(cudaMemcpyAsync(second, first, 4, cudaMemcpyDeviceToDevice, stream));
  OK(cudaFreeAsync(first, stream));
  OK(cudaMemcpyAsync(&result, second, 4, cudaMemcpyDefault, stream));
  OK(cudaStreamSynchronize(stream));
  EXPECT_EQ(result, 6);
  EXPECT_EQ(used(), 0);
  OK(cudaFree(second));
  OK(cudaMemPoolDestroy(pool));
  OK(cudaDeviceGetDefaultMemPool(&pool, 0));
  EXPECT_CODE(cudaMemPoolDestroy(pool), cudaErrorInvalidValue);
}

CASE(copies_check_their_arguments) {
  int* device = upload(sequence(64));
  int* other = zeros(64);
  std::vector<int> host(1 << 20);
  OK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
  OK(cudaMemcpy(host.data() + 1, host.data(), 4, cudaMemcpyHostToHost));
  EXPECT_CODE(cudaMemcpy(device, host.data(), 4, static_cast<cudaMemcpyKind>(7)), cudaErrorInvalidMemcpyDirection);
  EXPECT_CODE(cudaMemcpy(device, host.data(), 4 << 20, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  EXPECT_CODE(cudaMemcpy(device, host.data(), 260, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  EXPECT_CODE(cudaMemcpy(nullptr, host.data(), 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  EXPECT_CODE(cudaMemcpy(device, nullptr, 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  EXPECT_CODE(cudaMemcpy(nullptr, device, 4, cudaMemcpyDefault), cudaErrorInvalidValue);
  EXPECT_CODE(cudaMemcpy(host.data(), device, 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  EXPECT_CODE(cudaMemcpy(device, host.data(), 4, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
  EXPECT_CODE(cudaMemcpy(device, host.data(), 4, cudaMemcpyDeviceToDevice), cudaErrorInvalidValue);
  EXPECT_CODE(cudaMemcpy2D(host.data(), 8, device, 8, 4, 2, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  OK(cudaMemcpy(other, device + 3, 4, cudaMemcpyHostToDevice));
  EXPECT_EQ(download(other), 3);
  OK(cudaMemcpy(other, device + 4, 4, cudaMemcpyDeviceToHost));
  EXPECT_EQ(download(other), 4);
  EXPECT_CODE(cudaMemset(host.data(), 0, 4), cudaErrorInvalidValue);
  EXPECT_CODE(cudaMemset(device, 0, 4 << 20), cudaErrorInvalidValue);
  OK(cudaMemset(device, 0x1234, 3));
  EXPECT_EQ(download(device), 0x343434);
}

#if CUDART_VERSION < 13000
CASE(a_batch_says_which_copy_failed) {
  int* values = zeros(2);
  void* to[] = {values, nullptr};
  void* from[] = {values + 1, values + 1};
  size_t sizes[] = {4, 4};
  size_t start = 0;
  size_t failed = 0;
  cudaMemcpyAttributes attributes{cudaMemcpySrcAccessOrderStream};
  EXPECT_CODE(cudaMemcpyBatchAsync(to, from, sizes, 2, &attributes, &start, 1, &failed, new_stream()),
              cudaErrorInvalidValue);
  EXPECT_EQ(failed, 1);
}
#endif

CASE(pitched_memory_in_two_dimensions) {
  constexpr size_t kRow = 5 * sizeof(int);
  int* device = nullptr;
  size_t pitch = 0;
  OK(cudaMallocPitch(&device, &pitch, kRow, 3));
  EXPECT_EQ(pitch, 512);
  std::vector<int> host = sequence(15);
  OK(cudaMemcpy2D(device, pitch, host.data(), kRow, kRow, 3, cudaMemcpyHostToDevice));
  OK(cudaMemset2DAsync(device + 1, pitch, 0, 2 * sizeof(int), 2));
  OK(cudaMemcpy2D(host.data(), kRow, device, pitch, kRow, 3, cudaMemcpyDefault));
  EXPECT(host == std::vector<int>{0, 0, 0, 3, 4, 5, 0, 0, 8, 9, 10, 11, 12, 13, 14});
  EXPECT_CODE(cudaMemcpy2D(device, pitch, host.data(), 4, kRow, 3, cudaMemcpyDefault), cudaErrorInvalidPitchValue);
  EXPECT_CODE(cudaMemcpy2D(device, pitch, host.data(), 4, kRow, 1, cudaMemcpyDefault), cudaErrorInvalidValue);
  OK(cudaMemcpy2D(device, pitch, host.data(), 0, kRow, 1, cudaMemcpyDefault));
  EXPECT_CODE(cudaMemset2D(device, 4, 0, kRow, 3), cudaErrorInvalidValue);
}

CASE(pitched_memory_in_three_dimensions) {
  cudaPitchedPtr device;
  OK(cudaMalloc3D(&device, make_cudaExtent(4, 3, 2)));
  OK(cudaMemset3D(device, 1, make_cudaExtent(4, 3, 2)));
  OK(cudaMemset3D(device, 2, make_cudaExtent(2, 2, 2)));
  std::vector<char> host(3 * 2 * 2);
  cudaMemcpy3DParms copy{};
  copy.srcPtr = device;
  copy.srcPos = make_cudaPos(1, 1, 0);
  copy.dstPtr = make_cudaPitchedPtr(host.data(), 3, 3, 2);
  copy.extent = make_cudaExtent(3, 2, 2);
  copy.kind = cudaMemcpyDeviceToHost;
  OK(cudaMemcpy3D(&copy));
  EXPECT(host == std::vector<char>{2, 1, 1, 1, 1, 1, 2, 1, 1, 1, 1, 1});
  copy.dstPtr.pitch = 2;
  EXPECT_CODE(cudaMemcpy3D(&copy), cudaErrorInvalidPitchValue);
  copy.dstPtr.ptr = nullptr;
  EXPECT_CODE(cudaMemcpy3D(&copy), cudaErrorInvalidValue);
}

static __constant__ int factors[4] = {1, 2, 3, 4};
static __device__ int products[4];
static __global__ void multiply(int by) { products[threadIdx.x] = factors[threadIdx.x] * by; }

CASE(symbols) {
  const int nine = 9;
  std::vector<int> host(4);
  size_t bytes = 0;
  OK(cudaGetSymbolSize(&bytes, factors));
  EXPECT_EQ(bytes, 16);
  OK(cudaMemcpyToSymbol(factors, &nine, 4, 8));
  multiply<<<1, 4>>>(10);
  OK(cudaMemcpyFromSymbol(host.data(), products, 16));
  EXPECT(host == std::vector<int>{10, 20, 90, 40});
  EXPECT_CODE(cudaMemcpyToSymbol(factors, &nine, 4, 16), cudaErrorInvalidValue);
  EXPECT_CODE(cudaMemcpyToSymbol(factors, &nine, 4, 0, cudaMemcpyDeviceToHost), cudaErrorInvalidMemcpyDirection);
  EXPECT_CODE(cudaMemcpyToSymbol(bytes, &nine, 4), cudaErrorInvalidSymbol);
  OK(cudaMemcpyToSymbol(bytes, &nine, 0));
}

#ifdef __NVCC__  // clang has no __managed__ for CUDA
static __managed__ int shared_total = 40;
static __global__ void count_threads() { atomicAdd(&shared_total, 1); }

CASE(managed_variables) {
  shared_total += 2;
  count_threads<<<2, 4>>>();
  OK(cudaDeviceSynchronize());
  EXPECT_EQ(shared_total, 50);
  int copy = 0;
  OK(cudaMemcpyFromSymbol(&copy, shared_total, sizeof copy));
  EXPECT_EQ(copy, 50);
  EXPECT_EQ(attributes_of(&shared_total).type, cudaMemoryTypeManaged);
}
#endif

static __global__ void use_heap(int* sum) {
  int* own = new int(threadIdx.x);
  atomicAdd(sum, *static_cast<volatile int*>(own));
  delete own;
}

CASE(kernels_allocate) {
  int* sum = zeros();
  use_heap<<<2, 64>>>(sum);
  EXPECT_EQ(download(sum), 63 * 64);
}
