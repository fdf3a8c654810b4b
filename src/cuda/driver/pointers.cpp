// What clients ask about an address, and advise about managed memory.
#include <cstring>

#include "api.hpp"
#include "device/memory/advice.hpp"
#include "device/memory/virtual_memory.hpp"

using namespace softwarp::driver;

namespace {

// A null allocation is ordinary host memory, whose attributes are all empty.
void give_attribute(void* data, CUpointer_attribute attribute, uint64_t address, const Allocation* allocation) {
  const Allocation known = allocation ? *allocation : Allocation{.device = CU_DEVICE_INVALID};
  const bool is_mapping = known.kind == MemoryKind::Mapping;
  const auto range = [&] {
    return is_mapping ? virtual_memory().reservation_at(address) : std::pair(known.address, known.bytes);
  };
  const auto give_int = [&](int value) { given(static_cast<int*>(data)) = value; };
  const auto give_wide = [&](uint64_t value) { std::memcpy(&given(static_cast<char*>(data)), &value, sizeof value); };
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return give_wide(address_of(known.context));
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return give_int(!allocation ? 0 : known.residence == Residence::Host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return give_wide(allocation ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return give_wide(allocation && known.residence == Residence::Device ? 0 : address);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID: return give_wide(known.id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return give_int(known.residence == Residence::Managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return give_int(known.device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return give_wide(range().first);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return give_wide(range().second);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR: return give_wide(known.address);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE: return give_wide(known.bytes);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return give_wide(address_of(known.pool));
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS: return give_int(allocation ? known.protection : 0);
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
      return give_wide(is_mapping ? virtual_memory().mapping_at(address).memory->properties().requestedHandleTypes : 0);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
      return give_int(known.syncs_operations || known.residence == Residence::Managed);
    case CU_POINTER_ATTRIBUTE_MAPPED: return give_int(allocation != nullptr);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
      return give_int(allocation && known.kind == MemoryKind::Plain && known.residence == Residence::Device);
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE: return give_int(0);
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

CUmemLocation location_of(CUdevice device) {
  return device == CU_DEVICE_CPU ? CUmemLocation{CU_MEM_LOCATION_TYPE_HOST, 0} : device_location(device);
}

template <typename Hint>
CUresult hint_batch(const CUdeviceptr* addresses, const size_t* sizes, size_t count, unsigned long long flags,
                    CUstream stream, const Hint& hint) {
  return call([&] {
    Stream::resolve(stream)->prepare();
    require(addresses && sizes && count > 0 && flags == 0);
    for (size_t i = 0; i < count; ++i) check_managed(addresses[i], sizes[i]);
    hint();
  });
}

}  // namespace

CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr address) {
  return call([&] {
    const auto allocation = memory().find(address);
    require(allocation &&
            (attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || allocation->residence != Residence::Device));
    give_attribute(data, attribute, address, &*allocation);
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** data, CUdeviceptr address) {
  return call([&] {
    require(count > 0 && attributes && data);
    const auto allocation = memory().find(address);
    for (unsigned i = 0; i < count; ++i)
      give_attribute(data[i], attributes[i], address, allocation ? &*allocation : nullptr);
  });
}

CUresult cuPointerSetAttribute(const void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return call([&] {
    const auto allocation = memory().find(address);
    require(value && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS && allocation);
    memory().set(allocation->address, &Allocation::syncs_operations, *static_cast<const char*>(value) != 0);
  });
}

CUresult cuMemAdvise_v2(CUdeviceptr address, size_t bytes, CUmem_advise advice, CUmemLocation location) {
  return call([&] { advise(address, bytes, advice, location); });
}
CUresult cuMemAdvise(CUdeviceptr address, size_t bytes, CUmem_advise advice, CUdevice device) {
  return cuMemAdvise_v2(address, bytes, advice, location_of(device));
}

CUresult cuMemPrefetchAsync_v2(CUdeviceptr address, size_t bytes, CUmemLocation location, unsigned flags,
                               CUstream stream) {
  return hint_batch(&address, &bytes, 1, flags, stream, [&] { note_prefetch(address, bytes, location); });
}

CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t bytes, CUdevice device, CUstream stream) {
  return cuMemPrefetchAsync_v2(address, bytes, location_of(device), 0, stream);
}

CUresult cuMemPrefetchBatchAsync(CUdeviceptr* addresses, size_t* sizes, size_t count, CUmemLocation* locations,
                                 size_t* first_indices, size_t location_count, unsigned long long flags,
                                 CUstream stream) {
  return hint_batch(addresses, sizes, count, flags, stream, [&] {
    require(locations != nullptr);
    const std::vector<size_t> runs = runs_of_batch(count, first_indices, location_count);
    for (size_t i = 0; i < count; ++i) note_prefetch(addresses[i], sizes[i], locations[runs[i]]);
  });
}

// Discarded memory may hold anything, and so may keep what it has.
CUresult cuMemDiscardBatchAsync(CUdeviceptr* addresses, size_t* sizes, size_t count, unsigned long long flags,
                                CUstream stream) {
  return hint_batch(addresses, sizes, count, flags, stream, [] {});
}

CUresult cuMemDiscardAndPrefetchBatchAsync(CUdeviceptr* addresses, size_t* sizes, size_t count,
                                           CUmemLocation* locations, size_t* first_indices, size_t location_count,
                                           unsigned long long flags, CUstream stream) {
  return cuMemPrefetchBatchAsync(addresses, sizes, count, locations, first_indices, location_count, flags, stream);
}

CUresult cuMemRangeGetAttribute(void* value, size_t value_bytes, CUmem_range_attribute attribute, CUdeviceptr address,
                                size_t bytes) {
  return cuMemRangeGetAttributes(&value, &value_bytes, &attribute, 1, address, bytes);
}

CUresult cuMemRangeGetAttributes(void** values, size_t* value_bytes, CUmem_range_attribute* attributes, size_t count,
                                 CUdeviceptr address, size_t bytes) {
  return call([&] {
    require(values && value_bytes && attributes && count > 0);
    for (size_t i = 0; i < count; ++i) get_range_attribute(values[i], value_bytes[i], attributes[i], address, bytes);
  });
}

// The host and every stream can always reach managed memory.
CUresult cuStreamAttachMemAsync(CUstream handle, CUdeviceptr address, size_t bytes, unsigned flags) {
  return call([&] {
    const auto stream = Stream::resolve(handle);
    stream->prepare();
    require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST ||
            (flags == CU_MEM_ATTACH_SINGLE && stream->kind() != Stream::Kind::Legacy));
    check_managed(address, std::max<size_t>(bytes, 1));
    const Allocation whole = memory().find(address).value();
    if (address != whole.address || (bytes != 0 && bytes != whole.bytes))
      refuse(CUDA_ERROR_INVALID_VALUE, "only a whole allocation can be attached");
  });
}
