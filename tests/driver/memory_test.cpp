#include <unistd.h>

#include <cstdlib>
#include <numeric>

#include "fixture.hpp"

namespace {

constexpr CUmemLocation kDevice{CU_MEM_LOCATION_TYPE_DEVICE, 0};

template <typename T>
T attribute(CUpointer_attribute which, CUdeviceptr address) {
  T value{};
  OK(cuPointerGetAttribute(&value, which, address));
  return value;
}

CUDA_MEMCPY2D to_array(CUarray array, const Words& words, size_t width) {
  return {.srcMemoryType = CU_MEMORYTYPE_HOST,
          .srcHost = words.data(),
          .srcPitch = 4 * width,
          .dstMemoryType = CU_MEMORYTYPE_ARRAY,
          .dstArray = array,
          .WidthInBytes = 4 * width,
          .Height = words.size() / width};
}

TEST_F(Driver, AllocatesAndFrees) {
  CUdeviceptr address = 0, base = 0;
  size_t bytes = 0;
  FAILS(INVALID_VALUE, cuMemAlloc(&address, 0));
  FAILS(OUT_OF_MEMORY, cuMemAlloc(&address, size_t{1} << 50));
  OK(cuMemAlloc(&address, 100));
  EXPECT_EQ(address % 256, 0u);
  OK(cuMemGetAddressRange(&base, &bytes, address + 99));
  EXPECT_EQ(std::pair(base, bytes), std::pair(address, size_t{100}));
  FAILS(NOT_FOUND, cuMemGetAddressRange(&base, &bytes, 0x1000));
  FAILS(INVALID_VALUE, cuMemFree(address + 4));
  FAILS(INVALID_VALUE, cuMemFreeHost(reinterpret_cast<void*>(address)));
  OK(cuMemFree(address));
  FAILS(INVALID_VALUE, cuMemFree(address));
  OK(cuMemFree(0));
  FAILS(INVALID_VALUE, cuMemAllocPitch(&address, &bytes, 100, 2, 3));
  OK(cuMemAllocPitch(&address, &bytes, 100, 2, 4));
  EXPECT_EQ(bytes, 512u);
  OK(cuMemFree(address));
}

TEST_F(Driver, ChecksCopiesAndSets) {
  const CUdeviceptr address = upload({1, 2, 3, 4});
  Words host(8);
  FAILS(INVALID_VALUE, cuMemcpyDtoH(host.data(), address, 17));
  FAILS(INVALID_VALUE, cuMemcpyHtoD(address, nullptr, 4));
  FAILS(INVALID_VALUE, cuMemcpyHtoD(reinterpret_cast<CUdeviceptr>(host.data()), host.data(), 4));
  OK(cuMemcpyHtoD(0, nullptr, 0));
  FAILS(INVALID_VALUE, cuMemsetD32(address, 0, 5));
  FAILS(INVALID_VALUE, cuMemsetD32(address + 2, 0, 1));
  OK(cuMemsetD16(address, 0x0102, 2));
  OK(cuMemsetD2D8(address + 8, 4, 9, 1, 2));
  OK(cuMemcpy(reinterpret_cast<CUdeviceptr>(host.data()), address, 16));
  EXPECT_EQ(host, (Words{0x01020102, 2, 9, 9, 0, 0, 0, 0}));
}

// Large enough to be shared out among threads, in pieces that don't divide it.
TEST_F(Driver, CopiesAndSetsLargeRanges) {
  constexpr size_t kWords = 2'000'003;
  Words expected(kWords);
  const CUdeviceptr second = upload(expected);
  std::iota(expected.begin(), expected.end(), 0);
  const CUdeviceptr first = upload(expected);
  OK(cuMemsetD32(first + 4, 0x01020304, 3 * kWords / 4));
  std::fill_n(expected.begin() + 1, 3 * kWords / 4, 0x01020304);
  OK(cuMemcpyDtoD(second, first, 4 * kWords));
  EXPECT_TRUE(download(second, kWords) == expected);
}

TEST_F(Driver, CopiesBoxes) {
  Words cube(27);
  for (uint32_t i = 0; i < cube.size(); ++i) cube[i] = i;
  const CUdeviceptr out = upload(Words(8));
  CUDA_MEMCPY3D box{.srcXInBytes = 4,
                    .srcY = 1,
                    .srcZ = 1,
                    .srcMemoryType = CU_MEMORYTYPE_HOST,
                    .srcHost = cube.data(),
                    .srcPitch = 12,
                    .srcHeight = 3,
                    .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                    .dstDevice = out,
                    .dstPitch = 8,
                    .dstHeight = 2,
                    .WidthInBytes = 8,
                    .Height = 2,
                    .Depth = 2};
  OK(cuMemcpy3D(&box));
  EXPECT_EQ(download(out, 8), (Words{13, 14, 16, 17, 22, 23, 25, 26}));
  box.dstPitch = 4;
  FAILS(INVALID_VALUE, cuMemcpy3D(&box));
}

TEST_F(Driver, CopiesBatches) {
  const CUdeviceptr out = upload({0, 0});
  Words host{5, 6};
  CUdeviceptr to[] = {out + 4, out};
  CUdeviceptr from[] = {reinterpret_cast<CUdeviceptr>(&host[0]), reinterpret_cast<CUdeviceptr>(&host[1])};
  size_t sizes[] = {4, 4}, first = 0;
  CUmemcpyAttributes attributes{CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL};
  FAILS(INVALID_VALUE, cuMemcpyBatchAsync(to, from, sizes, 2, &attributes, &first, 1, nullptr));
  CUmemcpyAttributes two[] = {attributes, attributes};
  size_t past_the_end[] = {0, 2};
  FAILS(INVALID_VALUE, cuMemcpyBatchAsync(to, from, sizes, 2, two, past_the_end, 2, make_stream()));
  OK(cuMemcpyBatchAsync(to, from, sizes, 2, &attributes, &first, 1, make_stream()));
  host = {0, 0};
  EXPECT_EQ(download(out, 2), (Words{6, 5}));
}

TEST_F(Driver, TellsKindsOfPointerApart) {
  const CUdeviceptr device = upload({0, 0});
  EXPECT_EQ(attribute<unsigned>(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, device + 4), CU_MEMORYTYPE_DEVICE);
  EXPECT_EQ(attribute<CUcontext>(CU_POINTER_ATTRIBUTE_CONTEXT, device), context);
  EXPECT_EQ(attribute<CUdeviceptr>(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, device + 4), device);
  CUdeviceptr other = 0;
  FAILS(INVALID_VALUE, cuPointerGetAttribute(&other, CU_POINTER_ATTRIBUTE_HOST_POINTER, device));

  void* page = std::aligned_alloc(4096, 8192);
  const auto host = reinterpret_cast<CUdeviceptr>(page);
  FAILS(INVALID_VALUE, cuPointerGetAttribute(&other, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, host));
  unsigned type = 99;
  CUpointer_attribute which = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  void* data = &type;
  OK(cuPointerGetAttributes(1, &which, &data, host));
  EXPECT_EQ(type, 0u);
  FAILS(HOST_MEMORY_NOT_REGISTERED, cuMemHostUnregister(page));
  FAILS(INVALID_VALUE, cuMemHostGetDevicePointer(&other, page, 0));
  OK(cuMemHostRegister(page, 8192, 0));
  FAILS(HOST_MEMORY_ALREADY_REGISTERED, cuMemHostRegister(page, 4096, 0));
  EXPECT_EQ(attribute<unsigned>(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, host), CU_MEMORYTYPE_HOST);
  OK(cuMemHostGetDevicePointer(&other, page, 0));
  OK(cuMemsetD32(other, 4, 1));
  OK(append(other, 2));
  OK(cuCtxSynchronize());
  EXPECT_EQ(*static_cast<uint32_t*>(page), 42u);
  OK(cuMemHostUnregister(page));
  std::free(page);
}

TEST_F(Driver, RemembersAdviceForManagedMemory) {
  constexpr size_t kHalf = 1 << 16;
  CUdeviceptr managed = 0;
  FAILS(INVALID_VALUE, cuMemAllocManaged(&managed, 16, 0));
  OK(cuMemAllocManaged(&managed, 2 * kHalf, CU_MEM_ATTACH_GLOBAL));
  EXPECT_TRUE(attribute<unsigned>(CU_POINTER_ATTRIBUTE_IS_MANAGED, managed));
  const auto range = [&](CUmem_range_attribute which, size_t bytes) {
    int value = 99;
    OK(cuMemRangeGetAttribute(&value, 4, which, managed, bytes));
    return value;
  };
  OK(cuMemAdvise(managed, kHalf, CU_MEM_ADVISE_SET_READ_MOSTLY, kDevice));
  EXPECT_EQ(range(CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, kHalf), 1);
  EXPECT_EQ(range(CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, 2 * kHalf), 0);
  EXPECT_EQ(range(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, kHalf), CU_DEVICE_INVALID);
  OK(cuMemPrefetchAsync(managed, 2 * kHalf, kDevice, 0, nullptr));
  OK(cuCtxSynchronize());
  EXPECT_EQ(range(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, kHalf), 0);
  FAILS(INVALID_VALUE, cuMemPrefetchAsync(upload({0}), 4, kDevice, 0, nullptr));
  OK(cuMemFree(managed));
}

TEST_F(Driver, AllocatesFromPoolsInStreamOrder) {
  const CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = kDevice};
  CUmemoryPool pool = nullptr;
  OK(cuMemPoolCreate(&pool, &properties));
  const CUstream stream = make_stream();
  const CUdeviceptr out = upload({0});
  CUdeviceptr scratch = 0;
  OK(cuMemAllocFromPoolAsync(&scratch, 4 << 20, pool, stream));
  EXPECT_EQ(attribute<CUmemoryPool>(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, scratch), pool);
  hold(stream);
  OK(cuMemsetD32Async(scratch, 5, 1, stream));
  OK(cuMemcpyDtoDAsync(out, scratch, 4, stream));
  OK(cuMemFreeAsync(scratch, stream));
  release();
  EXPECT_EQ(word_at(out), 5u);
  OK(cuStreamSynchronize(stream));
  cuuint64_t used = 1, peak = 0;
  OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used));
  OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &peak));
  EXPECT_EQ(std::pair(used, peak), (std::pair<cuuint64_t, cuuint64_t>(0, 4 << 20)));
  OK(cuMemPoolDestroy(pool));
  OK(cuDeviceGetDefaultMemPool(&pool, 0));
  FAILS(INVALID_VALUE, cuMemPoolDestroy(pool));
  OK(cuMemAllocAsync(&scratch, 16, nullptr));
  OK(cuMemFree(scratch));
}

TEST_F(Driver, MapsOneMemoryTwice) {
  const CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                       kDevice};
  size_t unit = 0;
  OK(cuMemGetAllocationGranularity(&unit, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  CUmemGenericAllocationHandle handle = 0, imported = 0;
  FAILS(INVALID_VALUE, cuMemCreate(&handle, unit + 4096, &properties, 0));
  OK(cuMemCreate(&handle, unit, &properties, 0));
  int file = -1;
  OK(cuMemExportToShareableHandle(&file, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
  OK(cuMemImportFromShareableHandle(&imported, reinterpret_cast<void*>(intptr_t{file}),
                                    CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
  close(file);
  CUdeviceptr base = 0;
  OK(cuMemAddressReserve(&base, 4 * unit, 0, 0, 0));
  OK(cuMemMap(base, unit, 0, handle, 0));
  FAILS(INVALID_VALUE, cuMemMap(base, unit, 0, handle, 0));
  OK(cuMemMap(base + unit, unit, 0, imported, 0));
  OK(cuMemRelease(handle));
  OK(cuMemRelease(imported));
  FAILS(INVALID_VALUE, cuMemsetD32(base, 0, 1));
  const CUmemAccessDesc access{kDevice, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  OK(cuMemSetAccess(base, 2 * unit, &access, 1));
  OK(cuMemsetD32(base + unit - 4, 4, 2));
  OK(append(base, 2));
  EXPECT_EQ(download(base + unit - 4, 2), (Words{4, 42}));
  FAILS(INVALID_VALUE, cuMemAddressFree(base, 4 * unit));
  OK(cuMemUnmap(base, 2 * unit));
  OK(cuMemAddressFree(base, 4 * unit));
}

TEST_F(Driver, BindsTextureReferencesAtLaunch) {
  const CUdeviceptr first = upload({1, 2, 3}), second = upload({4, 5, 6}), out = upload({0, 0, 9});
  const CUfunction fetch = function("fetch");
  CUtexref image = nullptr;
  OK(cuModuleGetTexRef(&image, module, "image"));
  OK(cuTexRefSetFormat(image, CU_AD_FORMAT_UNSIGNED_INT32, 1));
  OK(cuTexRefSetFlags(image, CU_TRSF_READ_AS_INTEGER));
  size_t offset = 0;
  OK(cuTexRefSetAddress(&offset, image, first, 12));
  OK(launch(fetch, out, 1));
  OK(cuTexRefSetAddress(&offset, image, second + 4, 8));
  EXPECT_EQ(offset, 4u);
  OK(launch(fetch, out + 4, 2));
  OK(launch(fetch, out + 8, 3));
  EXPECT_EQ(download(out, 3), (Words{2, 6, 0}));
}

TEST_F(Driver, ReadsTexturesAndWritesSurfaces) {
  CUDA_ARRAY3D_DESCRIPTOR shape{2, 2, 0, CU_AD_FORMAT_UNSIGNED_INT32, 1, CUDA_ARRAY3D_SURFACE_LDST};
  CUDA_RESOURCE_DESC source{}, target{};
  OK(cuArray3DCreate(&source.res.array.hArray, &shape));
  OK(cuArray3DCreate(&target.res.array.hArray, &shape));
  Words pixels{1, 2, 3, 4};
  CUDA_MEMCPY2D area = to_array(source.res.array.hArray, pixels, 2);
  OK(cuMemcpy2D(&area));
  area.dstY = 1;
  FAILS(INVALID_VALUE, cuMemcpy2D(&area));
  const CUDA_TEXTURE_DESC sampling{.flags = CU_TRSF_READ_AS_INTEGER};
  CUtexObject texture = 0;
  CUsurfObject surface = 0;
  OK(cuTexObjectCreate(&texture, &source, &sampling, nullptr));
  OK(cuSurfObjectCreate(&surface, &target));
  void* arguments[] = {&texture, &surface};
  OK(cuLaunchKernel(function("texture_to_surface"), 1, 1, 1, 2, 2, 1, 0, nullptr, arguments, nullptr));
  area = {.srcMemoryType = CU_MEMORYTYPE_ARRAY,
          .srcArray = target.res.array.hArray,
          .dstMemoryType = CU_MEMORYTYPE_HOST,
          .dstHost = pixels.data(),
          .dstPitch = 8,
          .WidthInBytes = 8,
          .Height = 2};
  OK(cuMemcpy2D(&area));
  EXPECT_EQ(pixels, (Words{1, 3, 2, 4}));
  OK(cuTexObjectDestroy(texture));
  OK(cuSurfObjectDestroy(surface));
  OK(cuArrayDestroy(source.res.array.hArray));
  OK(cuArrayDestroy(target.res.array.hArray));
}

TEST_F(Driver, HalvesMipmapLevels) {
  CUDA_ARRAY3D_DESCRIPTOR shape{20, 5, 3, CU_AD_FORMAT_FLOAT, 4, CUDA_ARRAY3D_LAYERED};
  CUmipmappedArray mipmap = nullptr;
  OK(cuMipmappedArrayCreate(&mipmap, &shape, 99));
  CUarray level = nullptr;
  FAILS(INVALID_VALUE, cuMipmappedArrayGetLevel(&level, mipmap, 5));
  OK(cuMipmappedArrayGetLevel(&level, mipmap, 3));
  OK(cuArray3DGetDescriptor(&shape, level));
  EXPECT_EQ((std::vector{shape.Width, shape.Height, shape.Depth}), (std::vector<size_t>{2, 1, 3}));
  OK(cuMipmappedArrayDestroy(mipmap));
  shape.NumChannels = 3;
  FAILS(INVALID_VALUE, cuArray3DCreate(&level, &shape));
  shape = {0, 4, 0, CU_AD_FORMAT_FLOAT, 1, 0};
  FAILS(INVALID_VALUE, cuArray3DCreate(&level, &shape));
}

TEST_F(Driver, FreesPoolMemoryWithoutWaiting) {
  const CUstream stream = make_stream();
  CUdeviceptr scratch = 0;
  OK(cuMemAllocAsync(&scratch, 4 << 20, stream));
  OK(cuStreamSynchronize(stream));
  hold(stream);
  OK(cuMemFree(scratch));
  FAILS(NOT_READY, cuStreamQuery(stream));
}

TEST_F(Driver, WritesNoMemoryThatIsReadOnlyOrOnlyReserved) {
  if (!is_softwarp()) GTEST_SKIP();  // a GPU may fault instead
  const CUdeviceptr source = upload({1});
  CUdeviceptr reserved = 0;
  OK(cuMemAddressReserve(&reserved, 2 << 20, 0, 0, 0));
  FAILS(INVALID_VALUE, cuMemcpy(reserved, source, 4));
  OK(cuMemAddressFree(reserved, 2 << 20));

  alignas(4096) static const uint32_t kTable[1024] = {8};
  void* table = const_cast<uint32_t*>(kTable);
  const auto address = reinterpret_cast<CUdeviceptr>(table);
  OK(cuMemHostRegister(table, sizeof kTable, CU_MEMHOSTREGISTER_READ_ONLY));
  EXPECT_EQ(attribute<unsigned>(CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, address), CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ);
  FAILS(INVALID_VALUE, cuMemsetD32(address, 0, 1));
  FAILS(INVALID_VALUE, cuStreamWriteValue32(nullptr, address, 0, 0));
  EXPECT_EQ(word_at(address), 8u);
  OK(cuMemHostUnregister(table));
}

TEST_F(Driver, FinishesEachSetWhereTheContextSaysSo) {
  CUcontext strict = nullptr;
  OK(cuCtxCreate(&strict, nullptr, CU_CTX_SYNC_MEMOPS, 0));
  CUdeviceptr address = 0;
  OK(cuMemAlloc(&address, 4));
  OK(cuLaunchHostFunc(nullptr, [](void*) { usleep(20'000); }, nullptr));
  OK(cuMemsetD32(address, 1, 1));
  OK(cuStreamQuery(nullptr));
  OK(cuCtxDestroy(strict));
}

}  // namespace
