// Address ranges, and the memory that is mapped into them.
#include "device/memory/virtual_memory.hpp"

#include "api.hpp"

using namespace softwarp::driver;

CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags kind) {
  return answer(bytes, [&] {
    require(kind == CU_MEM_ALLOC_GRANULARITY_MINIMUM || kind == CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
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
