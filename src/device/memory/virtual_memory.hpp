// Address ranges and memory that clients manage apart, and map one into the other.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>

#include "device/memory/location.hpp"
#include "device/memory/registry.hpp"
#include "device/objects.hpp"

namespace softwarp::device {

constexpr uint64_t kMappingGranularity = kHugePageBytes;

// Memory with no address: a file in memory. It lasts while the client refers to it or has it mapped.
class PhysicalMemory final : public Named<PhysicalMemory, CUmemGenericAllocationHandle, CUDA_ERROR_INVALID_VALUE> {
 public:
  PhysicalMemory(uint64_t bytes, const CUmemAllocationProp& properties);
  // From the descriptor that share() gave, maybe in another process.
  explicit PhysicalMemory(int shared_file);
  ~PhysicalMemory() override;

  static void check(const CUmemAllocationProp& properties);

  const CUmemAllocationProp& properties() const { return properties_; }
  uint64_t bytes() const { return bytes_; }
  int file() const { return file_; }
  bool is_on_device() const { return properties_.location.type == CU_MEM_LOCATION_TYPE_DEVICE; }
  CUdevice device() const { return is_on_device() ? properties_.location.id : 0; }

  void retain();
  void release();
  // A new descriptor of the file, for the client to close.
  int share() const;

 private:
  CUmemAllocationProp properties_{};
  uint64_t bytes_ = 0;
  uint64_t charged_bytes_ = 0;
  int file_ = -1;
  unsigned references_ = 1;
};

class VirtualMemory {
 public:
  struct Mapping {
    uint64_t bytes;
    std::shared_ptr<PhysicalMemory> memory;
    AccessRights rights;
  };

  // Takes `wanted` as the address if it is free.
  uint64_t reserve(uint64_t bytes, uint64_t alignment, uint64_t wanted);
  void unreserve(uint64_t address, uint64_t bytes);
  void map(uint64_t address, uint64_t bytes, std::shared_ptr<PhysicalMemory> memory);
  void unmap(uint64_t address, uint64_t bytes);
  void set_access(uint64_t address, uint64_t bytes, std::span<const CUmemAccessDesc> rights);

  const Mapping& mapping_at(uint64_t address) const;
  bool is_reserved(uint64_t address) const;
  // The start and size of the reservation that holds this address.
  std::pair<uint64_t, uint64_t> reservation_at(uint64_t address) const;

 private:
  using Mappings = std::map<uint64_t, Mapping>;

  bool is_mapped(uint64_t address, uint64_t bytes) const;
  // The mappings that make up a range exactly.
  std::pair<Mappings::iterator, Mappings::iterator> whole_mappings(uint64_t address, uint64_t bytes);

  std::map<uint64_t, uint64_t> reservations_;
  Mappings mappings_;
};

VirtualMemory& virtual_memory();

}  // namespace softwarp::device
