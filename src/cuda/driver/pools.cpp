// Memory pools, and what graphs allocate.
#include "api.hpp"
#include "device/memory/graph_memory.hpp"
#include "device/properties.hpp"

using namespace softwarp::driver;

namespace {

constexpr CUmemAllocationType kPinned = CU_MEM_ALLOCATION_TYPE_PINNED;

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
  return answer(pool, [&] { return MemoryPool::default_for(device_location(device), kPinned)->handle(); });
}
CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
  return answer(pool, [&] { return MemoryPool::current_for(device_location(device), kPinned)->handle(); });
}
CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
  return call([&] { MemoryPool::get(pool)->make_current_for(device_location(device), kPinned); });
}
CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return answer(pool, [&] { return MemoryPool::create(nullptr, given(properties))->handle(); });
}
CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  return call([&] { MemoryPool::get(pool)->destroy(); });
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t kept_bytes) {
  return call([&] { MemoryPool::get(pool)->trim(kept_bytes); });
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  return call([&] { MemoryPool::get(pool)->get_attribute(attribute, value); });
}
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  return call([&] { MemoryPool::get(pool)->set_attribute(attribute, value); });
}
CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc* rights, size_t count) {
  return call([&] { MemoryPool::get(pool)->set_access({&given(rights), count}); });
}
CUresult cuMemPoolGetAccess(CUmemAccess_flags* flags, CUmemoryPool pool, CUmemLocation* location) {
  return answer(flags, [&] { return MemoryPool::get(pool)->rights().get(given(location)); });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool pool, CUstream stream) {
  return answer(address, [&] { return MemoryPool::get(pool)->allocate(bytes, *Stream::resolve(stream)); });
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream handle) {
  return answer(address, [&] {
    const auto stream = Stream::resolve(handle);
    return MemoryPool::current_for(device_location(stream->context()->device()), kPinned)->allocate(bytes, *stream);
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return call([&] { free_in_stream(address, *Stream::resolve(stream)); });
}

// Graphs hold nothing back.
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
