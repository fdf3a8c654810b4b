#include "device/checking.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <map>

#include "check/options.hpp"
#include "check/subject.hpp"
#include "check/unwritten.hpp"
#include "device/memory/veil.hpp"
#include "support/plural.hpp"

namespace softwarp::device::checking {
namespace {

using check::Kind;

constexpr uint64_t kLargestGap = 64 << 10;

bool is_on() { return check::options().is_on; }

const char* name_of(const Allocation& allocation) {
  if (allocation.kind == MemoryKind::Heap) return "block from malloc";
  if (allocation.kind == MemoryKind::Variable) return "variable";
  constexpr const char* kNames[] = {"device allocation", "range of pinned host memory", "managed allocation"};
  return kNames[size_t(allocation.residence)];
}

class Registered final : public check::DeviceMemory {
 public:
  std::optional<check::Region> nearest(uint64_t address) const override {
    const std::optional<Allocation> found = memory().nearest(address);
    if (!found) return std::nullopt;
    check::Region region{found->address, found->bytes, name_of(*found), found->state == Allocation::State::Freed};
    const uint64_t reach =
        found->kind == MemoryKind::Registered ? page_bytes() : std::max(found->bytes, kHugePageBytes);
    return region.distance(address) <= reach ? std::optional(region) : std::nullopt;
  }

  bool belongs_to_host(uint64_t address) const override {
    unsigned char is_resident = 0;
    return !is_in_own_region(address) && mincore(pointer_to(address - address % page_bytes()), 1, &is_resident) == 0;
  }
};

std::string locate(uint64_t address, uint64_t bytes) {
  return check::describe_place(device_memory().nearest(address), address, bytes);
}

}  // namespace

void read_options() { check::options(); }

const check::DeviceMemory& device_memory() {
  static const Registered registered;
  return registered;
}

uint64_t gap_after(uint64_t bytes, uint64_t granule) {
  return is_on() ? round_up(std::clamp(bytes, 2 * granule, kLargestGap), granule) : 0;
}

// The host writes other memory unseen, and could store the very pattern that marks it as unwritten.
void allocated(const Allocation& allocation) {
  const MemoryKind kind = allocation.kind;
  const bool starts_undefined =
      kind == MemoryKind::Plain || kind == MemoryKind::Pool || kind == MemoryKind::Graph || kind == MemoryKind::Heap;
  if (is_on() && starts_undefined && allocation.residence == Residence::Device) {
    const DeviceAccess access;
    check::track_allocation(allocation.address, allocation.bytes);
  }
}

void freed(const Allocation& allocation) {
  if (is_on()) check::forget_allocation(allocation.address);
}

void transferred(uint64_t to, uint64_t from, uint64_t bytes) {
  if (is_on()) check::note_transfer(to, from, bytes);
}

void report_bad_range(const char* role, uint64_t address, uint64_t bytes) {
  if (!is_on()) return;
  const std::string message = fmt::format("the {} of {} is not within an allocation", role, count_of(bytes, "byte"));
  check::publish({Kind::BadCopy, message, {}, locate(address, bytes)});
}

void report_invalid_free(uint64_t address) {
  if (is_on())
    check::publish({Kind::InvalidFree, "free of an address that starts no live allocation", {}, locate(address, 1)});
}

void report_leaks(CUcontext context) {
  if (!check::options().reports_leaks) return;
  std::map<std::pair<uint64_t, std::string>, unsigned> leaks;
  for (const Allocation& each : memory().live_allocations()) {
    const bool needs_free =
        each.kind == MemoryKind::Plain || each.kind == MemoryKind::Pool || each.kind == MemoryKind::Heap;
    if (needs_free && (!context || each.context == context)) ++leaks[{each.bytes, name_of(each)}];
  }
  for (const auto& [what, count] : leaks) {
    check::publish({Kind::Leak,
                    fmt::format("a {}-byte {} was never freed", what.first, what.second),
                    {},
                    count > 1 ? fmt::format("There are {} of them.", count) : ""});
  }
}

}  // namespace softwarp::device::checking
