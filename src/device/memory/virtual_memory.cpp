#include "device/memory/virtual_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstring>

#include "device/context.hpp"
#include "device/memory/veil.hpp"

namespace softwarp::device {
namespace {

// These also tell our files from any other.
constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

bool is_granular(uint64_t value) { return value % kMappingGranularity == 0; }

bool map_nothing(uint64_t address, uint64_t bytes, int how) {
  void* pages = mmap(pointer_to(address), bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | how, -1, 0);
  if (pages != MAP_FAILED && pages != pointer_to(address)) munmap(pages, bytes);
  return pages == pointer_to(address);
}

int duplicate(int file) {
  const int copy = fcntl(file, F_DUPFD_CLOEXEC, 0);
  require(copy >= 0, CUDA_ERROR_OPERATING_SYSTEM);
  return copy;
}

}  // namespace

void PhysicalMemory::check(const CUmemAllocationProp& properties) {
  require(properties.type == CU_MEM_ALLOCATION_TYPE_PINNED);
  check_fixed_location(properties.location);
  require(properties.requestedHandleTypes <= CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED);
}

PhysicalMemory::PhysicalMemory(uint64_t bytes, const CUmemAllocationProp& properties)
    : properties_(properties), bytes_(bytes) {
  check(properties);
  require(bytes > 0 && is_granular(bytes));
  charged_bytes_ = is_on_device() ? bytes : 0;
  require(memory().charge(device(), charged_bytes_), CUDA_ERROR_OUT_OF_MEMORY);
  file_ = memfd_create("softwarp", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (file_ >= 0 && ftruncate(file_, static_cast<off_t>(bytes)) == 0 && fcntl(file_, F_ADD_SEALS, kSeals) == 0) return;
  const int error = errno;
  if (file_ >= 0) close(file_);
  memory().refund(device(), charged_bytes_);
  fail(Failure::OutOfMemory, "cannot make a file in memory: {}", std::strerror(error));
}

PhysicalMemory::PhysicalMemory(int shared_file)
    : properties_{
          CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, {CU_MEM_LOCATION_TYPE_DEVICE, 0}} {
  struct stat status{};
  require(fstat(shared_file, &status) == 0 && status.st_size > 0 && is_granular(status.st_size));
  if ((fcntl(shared_file, F_GET_SEALS) & (kSeals | F_SEAL_WRITE)) != kSeals)
    refuse(CUDA_ERROR_UNKNOWN, "the file is not one that cuMemExportToShareableHandle gave");
  bytes_ = status.st_size;
  file_ = duplicate(shared_file);
}

PhysicalMemory::~PhysicalMemory() {
  close(file_);
  memory().refund(device(), charged_bytes_);
}

void PhysicalMemory::retain() {
  if (references_++ == 0) publish(nullptr, key());
}

void PhysicalMemory::release() {
  if (--references_ == 0) withdraw();
}

int PhysicalMemory::share() const {
  require(properties_.requestedHandleTypes == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  return duplicate(file_);
}

uint64_t VirtualMemory::reserve(uint64_t bytes, uint64_t alignment, uint64_t wanted) {
  require(bytes > 0 && is_granular(bytes) && is_granular(wanted) && (alignment == 0 || std::has_single_bit(alignment)));
  uint64_t address = wanted;
  if (!wanted || (alignment && wanted % alignment != 0) || !map_nothing(wanted, bytes, 0)) {
    address = reserve_pages(bytes, alignment);
    require(address != 0, CUDA_ERROR_OUT_OF_MEMORY);
    // Without its guard page, so that the client can extend it with another.
    munmap(pointer_to(address + bytes), page_bytes());
  }
  reservations_[address] = bytes;
  return address;
}

void VirtualMemory::unreserve(uint64_t address, uint64_t bytes) {
  require(reservation_at(address) == std::pair(address, bytes) && !is_mapped(address, bytes));
  munmap(pointer_to(address), bytes);
  reservations_.erase(address);
}

std::pair<uint64_t, uint64_t> VirtualMemory::reservation_at(uint64_t address) const {
  require(is_reserved(address));
  return *std::prev(reservations_.upper_bound(address));
}

bool VirtualMemory::is_reserved(uint64_t address) const {
  const auto after = reservations_.upper_bound(address);
  return after != reservations_.begin() && address - std::prev(after)->first < std::prev(after)->second;
}

bool VirtualMemory::is_mapped(uint64_t address, uint64_t bytes) const {
  const auto after = mappings_.lower_bound(address + bytes);
  return after != mappings_.begin() && std::prev(after)->first + std::prev(after)->second.bytes > address;
}

void VirtualMemory::map(uint64_t address, uint64_t bytes, std::shared_ptr<PhysicalMemory> physical) {
  require(bytes > 0 && is_granular(address) && is_granular(bytes) && !is_mapped(address, bytes));
  if (bytes != physical->bytes())
    refuse(CUDA_ERROR_NOT_SUPPORTED, "a handle is mapped whole, and this one has {} bytes", physical->bytes());
  for (uint64_t next = address; next < address + bytes;) {
    const auto [start, size] = reservation_at(next);
    next = start + size;
  }
  void* pages = mmap(pointer_to(address), bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, physical->file(), 0);
  require(pages != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  madvise(pages, bytes, MADV_HUGEPAGE);
  memory().adopt({.bytes = bytes,
                  .kind = MemoryKind::Mapping,
                  .residence = physical->is_on_device() ? Residence::Device : Residence::Host,
                  .device = physical->device(),
                  .address = address,
                  .protection = CU_MEM_ACCESS_FLAGS_PROT_NONE});
  mappings_[address] = {bytes, std::move(physical)};
}

std::pair<VirtualMemory::Mappings::iterator, VirtualMemory::Mappings::iterator> VirtualMemory::whole_mappings(
    uint64_t address, uint64_t bytes) {
  const auto first = mappings_.find(address);
  auto last = first;
  uint64_t found_bytes = 0;
  for (; last != mappings_.end() && found_bytes < bytes && last->first == address + found_bytes; ++last)
    found_bytes += last->second.bytes;
  require(bytes > 0 && found_bytes == bytes);
  return {first, last};
}

void VirtualMemory::unmap(uint64_t address, uint64_t bytes) {
  Context::drain_all();
  require(bytes > 0 && is_granular(address) && is_granular(bytes) && is_reserved(address));
  for (const uint64_t edge : {address, address + bytes}) {
    if (is_mapped(edge, 1) && !mappings_.contains(edge))
      refuse(CUDA_ERROR_INVALID_VALUE, "a mapping cannot be unmapped in part");
  }
  for (auto mapping = mappings_.lower_bound(address); mapping != mappings_.end() && mapping->first - address < bytes;
       mapping = mappings_.erase(mapping)) {
    take_from_veil(mapping->first);
    require(map_nothing(mapping->first, mapping->second.bytes, MAP_FIXED), CUDA_ERROR_OUT_OF_MEMORY);
    memory().free(mapping->first);
  }
}

void VirtualMemory::set_access(uint64_t address, uint64_t bytes, std::span<const CUmemAccessDesc> rights) {
  for (auto [mapping, last] = whole_mappings(address, bytes); mapping != last; ++mapping) {
    const bool is_on_device = mapping->second.memory->is_on_device();
    for (const CUmemAccessDesc& right : rights) {
      if (is_on_device && check_fixed_location(right.location) == kHostLocation)
        refuse(CUDA_ERROR_NOT_SUPPORTED, "a device's memory cannot be opened to the host");
    }
    mapping->second.rights.set(rights);
    const CUmemAccess_flags widest = mapping->second.rights.widest();
    const int protection = widest == CU_MEM_ACCESS_FLAGS_PROT_READWRITE ? PROT_READ | PROT_WRITE
                           : widest                                     ? PROT_READ
                                                                        : PROT_NONE;
    require(is_on_device ? put_behind_veil(mapping->first, mapping->second.bytes, protection)
                         : mprotect(pointer_to(mapping->first), mapping->second.bytes, protection) == 0,
            CUDA_ERROR_OUT_OF_MEMORY);
    memory().set(mapping->first, &Allocation::open_devices, mapping->second.rights.devices());
    memory().set(mapping->first, &Allocation::protection, widest);
  }
}

const VirtualMemory::Mapping& VirtualMemory::mapping_at(uint64_t address) const {
  require(is_mapped(address, 1));
  return std::prev(mappings_.upper_bound(address))->second;
}

VirtualMemory& virtual_memory() {
  static auto& instance = *new VirtualMemory;
  return instance;
}

}  // namespace softwarp::device
