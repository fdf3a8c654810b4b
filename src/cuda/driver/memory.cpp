// Device, host and managed memory.
#include "api.hpp"
#include "device/memory/allocation.hpp"
#include "device/properties.hpp"

using namespace softwarp::driver;

namespace {

Allocation host_allocation(const void* pointer) {
  Context::current();
  const auto allocation = memory().find(address_of(pointer));
  require(allocation && allocation->residence != Residence::Device);
  return *allocation;
}

}  // namespace

CUresult cuMemGetInfo_v2(size_t* free, size_t* total) {
  return call([&] {
    store_if_wanted(free, memory_capacity() - memory().used_bytes(Context::current()->device()));
    store_if_wanted(total, memory_capacity());
  });
}

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  return answer(address, [&] { return allocate(bytes, Residence::Device); });
}

CUresult cuMemAllocPitch_v2(CUdeviceptr* address, size_t* pitch, size_t row_bytes, size_t rows,
                            unsigned element_bytes) {
  return answer(address, [&] {
    require(element_bytes == 4 || element_bytes == 8 || element_bytes == 16);
    require(row_bytes <= memory_capacity() && rows <= memory_capacity() / std::max<size_t>(row_bytes, 1),
            CUDA_ERROR_OUT_OF_MEMORY);
    given(pitch) = softwarp::round_up(row_bytes, kTextureAlignment);
    return allocate(*pitch * rows, Residence::Device);
  });
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned flags) {
  return answer(address, [&] {
    require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    return allocate(bytes, Residence::Managed, flags);
  });
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return answer(pointer, [&] {
    require(flags <= (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED));
    return bytes ? pointer_to(allocate(bytes, Residence::Host, flags | CU_MEMHOSTALLOC_DEVICEMAP)) : nullptr;
  });
}

CUresult cuMemAllocHost_v2(void** pointer, size_t bytes) { return cuMemHostAlloc(pointer, bytes, 0); }
CUresult cuMemFree_v2(CUdeviceptr address) {
  return call([&] { free_device_memory(address); });
}
CUresult cuMemFreeHost(void* pointer) {
  return call([&] { free_host_memory(address_of(pointer)); });
}

CUresult cuMemHostRegister_v2(void* pointer, size_t bytes, unsigned flags) {
  return call([&] { register_host_memory(address_of(pointer), bytes, flags); });
}
CUresult cuMemHostRegister(void* pointer, size_t bytes, unsigned flags) {
  return cuMemHostRegister_v2(pointer, bytes, flags);
}
CUresult cuMemHostUnregister(void* pointer) {
  return call([&] { unregister_host_memory(address_of(pointer)); });
}
CUresult cuMemHostGetFlags(unsigned* flags, void* pointer) {
  return answer(flags, [&] { return host_allocation(pointer).flags; });
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr* address, void* pointer, unsigned flags) {
  return answer(address, [&] {
    require(flags == 0);
    host_allocation(pointer);
    return address_of(pointer);
  });
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr* base, size_t* bytes, CUdeviceptr address) {
  return call([&] {
    Context::current();
    const auto allocation = memory().find(address);
    require(allocation.has_value(), CUDA_ERROR_NOT_FOUND);
    store_if_wanted(base, allocation->address);
    store_if_wanted(bytes, allocation->bytes);
  });
}
