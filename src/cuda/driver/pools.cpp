// Memory pools and virtual memory.
#include "api.hpp"
#include "device/memory/virtual_memory.hpp"
#include "device/properties.hpp"

using namespace softwarp::driver;

namespace {

constexpr CUmemAllocationType kPinned = CU_MEM_ALLOCATION_TYPE_PINNED;

CUmemLocation location_of(CUdevice device) { return {CU_MEM_LOCATION_TYPE_DEVICE, device}; }

}  // namespace

CUresult cuMemGetDefaultMemPool(CUmemoryPool* pool, CUmemLocation* location, CUmemAllocationType type) {
  return answer(pool, [&] { return MemoryPool::default_for(given(location), type)->handle(); });
}
CUresult cuMemGetMemPool(CUmemoryPool* pool, CUmemLocation* location, CUmemAllocationType type) {
  return answer(pool, [&] { return MemoryPool::current_for(given(location), type)->handle(); });
}
CUresult cuMemSetMemPool(CUmemLocation* location, CUmemAllocationType type, CUmemoryPool pool) {
  return call([&] { MemoryPool::get(pool)->make_current_for(given(location), type); });
}
CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  return answer(pool, [&] { return MemoryPool::default_for(location_of(device), kPinned)->handle(); });
}
CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
  return answer(pool, [&] { return MemoryPool::current_for(location_of(device), kPinned)->handle(); });
}
CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
  return call([&] { MemoryPool::get(pool)->make_current_for(location_of(device), kPinned); });
}
CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return answer(pool, [&] { return MemoryPool::create(nullptr, given(properties))->handle(); });
}
CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  return call([&] { MemoryPool::get(pool)->destroy(); });
}

// A pool holds nothing back.
CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t) {
  return call([&] { MemoryPool::get(pool); });
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  return call([&] { MemoryPool::get(pool)->get_attribute(attribute, value); });
}
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  return call([&] { MemoryPool::get(pool)->set_attribute(attribute, value); });
}
CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc* rights, size_t count) {
  return call([&] { MemoryPool::get(pool)->rights.set({&given(rights), count}); });
}
CUresult cuMemPoolGetAccess(CUmemAccess_flags* flags, CUmemoryPool pool, CUmemLocation* location) {
  return answer(flags, [&] { return MemoryPool::get(pool)->rights.get(given(location)); });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool pool, CUstream stream) {
  return answer(address, [&] { return MemoryPool::get(pool)->allocate(bytes, *Stream::resolve(stream)); });
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream handle) {
  return answer(address, [&] {
    const auto stream = Stream::resolve(handle);
    return MemoryPool::current_for(location_of(stream->context()->device()), kPinned)->allocate(bytes, *stream);
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return call([&] { free_in_stream(address, *Stream::resolve(stream)); });
}

// Graphs hold nothing back either.
CUresult cuDeviceGraphMemTrim(CUdevice device) {
  return call([&] { check_device(device); });
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void* value) {
  return answer(static_cast<cuuint64_t*>(value), [&] {
    require(attribute >= CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT && attribute <= CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
    const bool is_peak =
        attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH || attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH;
    return is_peak ? GraphMemory::usage(device).peak : GraphMemory::usage(device).current;
  });
}

CUresult cuDeviceSetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void* value) {
  return call([&] {
    require(attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH || attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
    GraphMemory::usage(device).set_peak(given(static_cast<cuuint64_t*>(value)));
  });
}

CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags) {
  return answer(bytes, [&] {
    check_location(given(properties).location);
    return kMappingGranularity;
  });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t alignment, CUdeviceptr wanted,
                             unsigned long long flags) {
  return answer(address, [&] {
    require(flags == 0);
    return virtual_memory().reserve(bytes, alignment, wanted);
  });
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  return call([&] { virtual_memory().unreserve(address, bytes); });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes, const CUmemAllocationProp* properties,
                     unsigned long long flags) {
  return answer(handle, [&] {
    require(flags == 0);
    return PhysicalMemory::create(nullptr, bytes, given(properties))->handle();
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return call([&] { PhysicalMemory::get(handle)->release(); });
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  return call([&] {
    require(flags == 0);
    require(offset == 0, CUDA_ERROR_NOT_SUPPORTED);
    virtual_memory().map(address, bytes, PhysicalMemory::get(handle));
  });
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  return call([&] { virtual_memory().unmap(address, bytes); });
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc* rights, size_t count) {
  return call([&] { virtual_memory().set_access(address, bytes, {&given(rights), count}); });
}

CUresult cuMemGetAccess(unsigned long long* flags, const CUmemLocation* location, CUdeviceptr address) {
  return answer(flags, [&] { return virtual_memory().mapping_at(address).rights.get(given(location)); });
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties, CUmemGenericAllocationHandle handle) {
  return answer(properties, [&] { return PhysicalMemory::get(handle)->properties(); });
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* pointer) {
  return answer(handle, [&] {
    PhysicalMemory& physical = *virtual_memory().mapping_at(address_of(pointer)).memory;
    physical.retain();
    return physical.handle();
  });
}

CUresult cuMemExportToShareableHandle(void* shared, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type,
                                      unsigned long long flags) {
  return answer(static_cast<int*>(shared), [&] {
    require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0);
    return PhysicalMemory::get(handle)->share();
  });
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* shared,
                                        CUmemAllocationHandleType type) {
  return answer(handle, [&] {
    require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED);
    return PhysicalMemory::create(nullptr, static_cast<int>(address_of(shared)))->handle();
  });
}
