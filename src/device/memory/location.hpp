// The places that clients name for memory: a device or the host.
#pragma once

#include <cuda.h>

#include <map>
#include <span>

namespace softwarp::device {

constexpr int kHostLocation = CU_DEVICE_CPU;
// A device's number, or kHostLocation.
int check_location(const CUmemLocation& location);

// The same where memory is made or opened, which needs a place that does not depend on the calling thread.
int check_fixed_location(const CUmemLocation& location);
inline CUmemLocation device_location(CUdevice device) { return {CU_MEM_LOCATION_TYPE_DEVICE, device}; }

// Who may use some memory. Kernels are held to it under --strict.
class AccessRights {
 public:
  void set(std::span<const CUmemAccessDesc> rights);
  CUmemAccess_flags get(const CUmemLocation& location) const;
  CUmemAccess_flags widest() const;
  // A bit for each that has any access.
  uint32_t devices() const;

 private:
  std::map<int, CUmemAccess_flags> flags_;
};

}  // namespace softwarp::device
