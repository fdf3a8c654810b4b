#include "device/memory/advice.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "device/memory/location.hpp"
#include "device/memory/registry.hpp"
#include "device/status.hpp"

namespace softwarp::device {
namespace {

struct Advice {
  bool is_read_mostly = false;
  int preferred = CU_DEVICE_INVALID;
  int last_prefetch = CU_DEVICE_INVALID;
  std::set<int> accessors;
};

// For one allocation: the advice that holds from each address up to the next.
struct AdvisedRanges {
  uint64_t allocation_id = 0;
  std::map<uint64_t, Advice> from;
};

AdvisedRanges& ranges_of(const Allocation& allocation) {
  static auto& known = *new std::map<uint64_t, AdvisedRanges>;
  static size_t next_sweep = 0;
  if (known.size() >= next_sweep) {
    std::erase_if(known, [](const auto& entry) { return !memory().find(entry.first); });
    next_sweep = 2 * known.size() + 16;
  }
  AdvisedRanges& ranges = known[allocation.address];
  if (ranges.allocation_id != allocation.id) ranges = {allocation.id, {{0, {}}}};
  return ranges;
}

// Advice applies to whole pages.
template <typename Visit>
void for_each_range(uint64_t address, uint64_t bytes, const Visit& visit) {
  check_managed(address, bytes);
  auto& from = ranges_of(memory().find(address).value()).from;
  const auto split = [&](uint64_t at) { return from.try_emplace(at, std::prev(from.upper_bound(at))->second).first; };
  const auto last = split(round_up(address + bytes, page_bytes()));
  for (auto range = split(address - address % page_bytes()); range != last; ++range) visit(range->second);
}

int check_accessor(const CUmemLocation& location) {
  if (location.type > CU_MEM_LOCATION_TYPE_HOST)
    refuse(CUDA_ERROR_INVALID_VALUE, "memory is accessed by a device or the host, not by a NUMA node");
  return check_location(location);
}

int type_of(int location) {
  if (location == CU_DEVICE_INVALID) return CU_MEM_LOCATION_TYPE_INVALID;
  return location == kHostLocation ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE;
}

}  // namespace

void check_managed(uint64_t address, uint64_t bytes) {
  const auto allocation = memory().find(address);
  require(bytes > 0 && allocation && allocation->residence == Residence::Managed &&
          bytes <= allocation->end() - address);
}

void advise(uint64_t address, uint64_t bytes, CUmem_advise given_advice, const CUmemLocation& location) {
  for_each_range(address, bytes, [&](Advice& advice) {
    switch (given_advice) {
      case CU_MEM_ADVISE_SET_READ_MOSTLY: advice.is_read_mostly = true; break;
      case CU_MEM_ADVISE_UNSET_READ_MOSTLY: advice.is_read_mostly = false; break;
      case CU_MEM_ADVISE_SET_PREFERRED_LOCATION: advice.preferred = check_location(location); break;
      case CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION: advice.preferred = CU_DEVICE_INVALID; break;
      case CU_MEM_ADVISE_SET_ACCESSED_BY: advice.accessors.insert(check_accessor(location)); break;
      case CU_MEM_ADVISE_UNSET_ACCESSED_BY: advice.accessors.erase(check_accessor(location)); break;
      default: refuse(CUDA_ERROR_INVALID_VALUE);
    }
  });
}

void note_prefetch(uint64_t address, uint64_t bytes, const CUmemLocation& location) {
  for_each_range(address, bytes, [&](Advice& advice) { advice.last_prefetch = check_location(location); });
}

void get_range_attribute(void* value, size_t value_bytes, CUmem_range_attribute attribute, uint64_t address,
                         uint64_t bytes) {
  require(
      value && value_bytes > 0 &&
      (attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY ? value_bytes % sizeof(int) == 0 : value_bytes == sizeof(int)));
  // What holds for the whole range.
  std::optional<Advice> common;
  for_each_range(address, bytes, [&](const Advice& advice) {
    if (!common) common = advice;
    common->is_read_mostly &= advice.is_read_mostly;
    if (common->preferred != advice.preferred) common->preferred = CU_DEVICE_INVALID;
    if (common->last_prefetch != advice.last_prefetch) common->last_prefetch = CU_DEVICE_INVALID;
    std::erase_if(common->accessors, [&](int location) { return !advice.accessors.contains(location); });
  });

  const std::span words(static_cast<int*>(value), value_bytes / sizeof(int));
  switch (attribute) {
    case CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY: words[0] = common->is_read_mostly; break;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION:
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID: words[0] = common->preferred; break;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE: words[0] = type_of(common->preferred); break;
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION:
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID: words[0] = common->last_prefetch; break;
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE: words[0] = type_of(common->last_prefetch); break;
    case CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY:
      std::fill(words.begin(), words.end(), CU_DEVICE_INVALID);
      std::copy_n(common->accessors.begin(), std::min(words.size(), common->accessors.size()), words.begin());
      break;
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

}  // namespace softwarp::device
