#include "device/memory/location.hpp"

#include <algorithm>

#include <filesystem>
#include "device/properties.hpp"
#include "device/status.hpp"

namespace softwarp::device {

int check_location(const CUmemLocation& location) {
  if (location.type == CU_MEM_LOCATION_TYPE_DEVICE) return check_device(location.id);
  require(location.type >= CU_MEM_LOCATION_TYPE_HOST && location.type <= CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT);
  if (location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA && location.id != 0 &&
      !std::filesystem::exists(fmt::format("/sys/devices/system/node/node{}", location.id))) {
    refuse(CUDA_ERROR_INVALID_VALUE, "this machine has no NUMA node {}", location.id);
  }
  return kHostLocation;
}

int check_fixed_location(const CUmemLocation& location) {
  if (location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT)
    refuse(CUDA_ERROR_INVALID_VALUE, "the NUMA node must be named");
  return check_location(location);
}

void AccessRights::set(std::span<const CUmemAccessDesc> rights) {
  for (const auto& [location, flags] : rights) {
    require(flags == CU_MEM_ACCESS_FLAGS_PROT_NONE || flags == CU_MEM_ACCESS_FLAGS_PROT_READ ||
            flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    flags_[check_fixed_location(location)] = flags;
  }
}

CUmemAccess_flags AccessRights::get(const CUmemLocation& location) const {
  const auto found = flags_.find(check_location(location));
  return found == flags_.end() ? CU_MEM_ACCESS_FLAGS_PROT_NONE : found->second;
}

uint32_t AccessRights::devices() const {
  uint32_t devices = 0;
  for (const auto& [location, flags] : flags_) {
    if (location != kHostLocation && flags != CU_MEM_ACCESS_FLAGS_PROT_NONE) devices |= 1U << location;
  }
  return devices;
}

CUmemAccess_flags AccessRights::widest() const {
  CUmemAccess_flags widest = CU_MEM_ACCESS_FLAGS_PROT_NONE;
  for (const auto& [location, flags] : flags_) widest = std::max(widest, flags);
  return widest;
}

}  // namespace softwarp::device
