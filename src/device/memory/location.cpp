#include "device/memory/location.hpp"

#include <algorithm>

#include "device/properties.hpp"
#include "device/status.hpp"

namespace softwarp::device {

int check_location(const CUmemLocation& location) {
  if (location.type == CU_MEM_LOCATION_TYPE_DEVICE) return check_device(location.id);
  require(location.type >= CU_MEM_LOCATION_TYPE_HOST && location.type <= CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT);
  return kHostLocation;
}

void AccessRights::set(std::span<const CUmemAccessDesc> rights) {
  for (const auto& [location, flags] : rights) {
    require(flags == CU_MEM_ACCESS_FLAGS_PROT_NONE || flags == CU_MEM_ACCESS_FLAGS_PROT_READ ||
            flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    flags_[check_location(location)] = flags;
  }
}

CUmemAccess_flags AccessRights::get(const CUmemLocation& location) const {
  const auto found = flags_.find(check_location(location));
  return found == flags_.end() ? CU_MEM_ACCESS_FLAGS_PROT_NONE : found->second;
}

CUmemAccess_flags AccessRights::widest() const {
  CUmemAccess_flags widest = CU_MEM_ACCESS_FLAGS_PROT_NONE;
  for (const auto& [location, flags] : flags_) widest = std::max(widest, flags);
  return widest;
}

}  // namespace softwarp::device
