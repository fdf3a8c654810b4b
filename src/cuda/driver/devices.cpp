#include <algorithm>
#include <cstdio>
#include <cstring>

#include "api.hpp"
#include "device/memory/array.hpp"
#include "device/properties.hpp"

using namespace softwarp::driver;

namespace {

// Kernels' atomics are the host's own, on any memory.
void give_atomic_capabilities(unsigned* capabilities, const CUatomicOperation* operations, unsigned count) {
  require(capabilities && operations && count > 0);
  for (unsigned i = 0; i < count; ++i) {
    require(operations[i] >= 0 && operations[i] < CU_ATOMIC_OPERATION_MAX);
    capabilities[i] = CU_ATOMIC_CAPABILITY_SIGNED | CU_ATOMIC_CAPABILITY_UNSIGNED | CU_ATOMIC_CAPABILITY_REDUCTION |
                      CU_ATOMIC_CAPABILITY_SCALAR_32 | CU_ATOMIC_CAPABILITY_SCALAR_64;
  }
}

int bus_of(CUdevice device) { return device_attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device); }
bool are_peers(CUdevice a, CUdevice b) { return check_device(a) != check_device(b); }

}  // namespace

CUresult cuDeviceGetCount(int* count) {
  return answer(count, [] { return device_count(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return answer(device, [&] { return check_device(ordinal); });
}

CUresult cuDeviceGetName(char* name, int capacity, CUdevice device) {
  return call([&] {
    require(name && capacity > 0);
    check_device(device);
    store_text(name, capacity, device_name());
  });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return answer(uuid, [&] { return device_uuid(device); });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) { return cuDeviceGetUuid_v2(uuid, device); }

// Only Windows has these.
CUresult cuDeviceGetLuid(char*, unsigned*, CUdevice) { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
  return answer(bytes, [&] {
    check_device(device);
    return memory_capacity();
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return answer(value, [&] { return device_attribute(attribute, device); });
}

CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice device) {
  return call([&] {
    given(major) = device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    given(minor) = device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  });
}

CUresult cuDeviceGetProperties(CUdevprop* properties, CUdevice device) {
  return answer(properties, [&] {
    const auto get = [&](CUdevice_attribute attribute) { return device_attribute(attribute, device); };
    return CUdevprop{kMaxBlockThreads,
                     {kMaxBlockThreads, kMaxBlockThreads, kMaxBlockDepth},
                     {kMaxGridWidth, kMaxGridHeight, kMaxGridHeight},
                     kDefaultSharedBytes,
                     get(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY),
                     get(CU_DEVICE_ATTRIBUTE_WARP_SIZE),
                     get(CU_DEVICE_ATTRIBUTE_MAX_PITCH),
                     get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
                     get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
                     kTextureAlignment};
  });
}

CUresult cuDeviceGetTexture1DLinearMaxWidth(size_t* width, CUarray_format format, unsigned channels, CUdevice device) {
  return answer(width, [&] {
    TexelFormat::of(format, channels);
    return device_attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH, device);
  });
}

CUresult cuDeviceGetExecAffinitySupport(int* is_supported, CUexecAffinityType, CUdevice device) {
  return answer(is_supported, [&] {
    check_device(device);
    return 0;
  });
}

CUresult cuDeviceGetPCIBusId(char* text, int capacity, CUdevice device) {
  return call([&] {
    require(text && capacity > 0);
    store_text(text, capacity, fmt::format("0000:{:02X}:00.0", bus_of(device)));
  });
}

CUresult cuDeviceGetByPCIBusId(CUdevice* device, const char* text) {
  return answer(device, [&] {
    // The domain may be left out.
    unsigned fields[3] = {};
    const int count = std::sscanf(&given(text), "%x:%x:%x", &fields[0], &fields[1], &fields[2]);
    require(count >= 2);
    require(fields[count - 1] == 0 && (count == 2 || fields[0] == 0), CUDA_ERROR_INVALID_DEVICE);
    CUdevice found = 0;
    while (found < device_count() && bus_of(found) != static_cast<int>(fields[count - 2])) ++found;
    return check_device(found);
  });
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  return answer(can, [&] { return are_peers(device, peer); });
}

CUresult cuDeviceGetP2PAttribute(int* value, CUdevice_P2PAttribute attribute, CUdevice from, CUdevice to) {
  return answer(value, [&] {
    require(are_peers(from, to), CUDA_ERROR_INVALID_DEVICE);
    require(attribute >= CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK &&
            attribute <= CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED);
    return attribute != CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK &&
           attribute != CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED;
  });
}

CUresult cuDeviceGetHostAtomicCapabilities(unsigned* capabilities, const CUatomicOperation* operations, unsigned count,
                                           CUdevice device) {
  return call([&] {
    check_device(device);
    give_atomic_capabilities(capabilities, operations, count);
  });
}

CUresult cuDeviceGetP2PAtomicCapabilities(unsigned* capabilities, const CUatomicOperation* operations, unsigned count,
                                          CUdevice from, CUdevice to) {
  return call([&] {
    require(are_peers(from, to), CUDA_ERROR_INVALID_DEVICE);
    give_atomic_capabilities(capabilities, operations, count);
  });
}
