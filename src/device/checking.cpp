#include "device/checking.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "check/options.hpp"
#include "check/subject.hpp"
#include "check/timeline.hpp"
#include "check/unwritten.hpp"
#include "device/memory/veil.hpp"
#include "device/ordering.hpp"
#include "device/pool_pieces.hpp"
#include "device/work/library_work.hpp"
#include "support/plural.hpp"
#include "support/text_file.hpp"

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

bool is_transient(MemoryKind kind) { return kind == MemoryKind::Heap || kind == MemoryKind::Descriptor; }

bool owns_pages(const Allocation& allocation) {
  return check::options().is_thorough() && allocation.residence != Residence::Device &&
         (allocation.kind == MemoryKind::Plain || allocation.kind == MemoryKind::Pool);
}

// The protection of mappings and of read-only ranges is the program's own business.
bool is_host_visible(const Allocation& allocation) {
  return allocation.residence != Residence::Device && allocation.kind != MemoryKind::Mapping &&
         allocation.protection == CU_MEM_ACCESS_FLAGS_PROT_READWRITE && !is_transient(allocation.kind);
}

// The calls that allocated and freed each address.
class Histories {
 public:
  void begin(uint64_t address) {
    History history{check::CallScope::current()};
    const std::lock_guard lock(mutex_);
    by_address_[address] = std::move(history);
  }
  void end(uint64_t address) {
    constexpr size_t kMaxFreed = 2048;
    const check::HostCall call = check::CallScope::current();
    const std::lock_guard lock(mutex_);
    by_address_[address].release = call;
    freed_.push_back(address);
    if (freed_.size() <= kMaxFreed) return;
    if (const auto oldest = by_address_.find(freed_.front()); oldest != by_address_.end() && oldest->second.release)
      by_address_.erase(oldest);
    freed_.pop_front();
  }
  void fill_in(check::Region& region) {
    const std::lock_guard lock(mutex_);
    const auto found = by_address_.find(region.address);
    if (found == by_address_.end()) return;
    region.allocation = found->second.allocation;
    region.release = found->second.release;
  }

 private:
  struct History {
    check::HostCall allocation;
    check::HostCall release;
  };

  std::mutex mutex_;
  std::unordered_map<uint64_t, History> by_address_;
  std::deque<uint64_t> freed_;
};

Histories& histories() {
  static Histories& all = *new Histories;
  return all;
}

check::Region region_of(const Allocation& allocation) {
  check::Region region{.address = allocation.address,
                       .bytes = allocation.bytes,
                       .name = name_of(allocation),
                       .is_freed = allocation.state == Allocation::State::Freed,
                       .is_host_visible = is_host_visible(allocation),
                       .owns_pages = owns_pages(allocation),
                       .is_transient = is_transient(allocation.kind)};
  if (!region.is_transient) histories().fill_in(region);
  return region;
}

class Registered final : public check::DeviceMemory {
 public:
  std::optional<check::Region> nearest(uint64_t address) const override {
    const std::optional<Allocation> found = memory().nearest(address);
    if (!found) return std::nullopt;
    const check::Region region = region_of(*found);
    const uint64_t reach =
        found->kind == MemoryKind::Registered ? page_bytes() : std::max(found->bytes, kHugePageBytes);
    return region.distance(address) <= reach ? std::optional(pool_pieces().narrow(region, address)) : std::nullopt;
  }

  bool belongs_to_host(uint64_t address) const override {
    unsigned char is_resident = 0;
    return !is_in_own_region(address) && mincore(pointer_to(address - address % page_bytes()), 1, &is_resident) == 0;
  }
};

void report_at(Kind kind, const std::string& message, uint64_t address, uint64_t bytes) {
  const std::optional<check::Region> region = device_memory().nearest(address);
  check::Finding finding(kind, message, {}, check::describe_place(region, address, bytes));
  finding.add_history(region);
  check::publish(std::move(finding));
}

thread_local bool has_reported_range = false;

}  // namespace

void read_options() { check::options(); }

const check::DeviceMemory& device_memory() {
  static const Registered registered;
  return registered;
}

uint64_t gap_after(const Allocation& request, uint64_t granule) {
  const uint64_t least = owns_pages(request) ? page_bytes() : 2 * granule;
  return is_on() ? round_up(std::clamp(request.bytes, least, kLargestGap), granule) : 0;
}

uint64_t alignment_for(const Allocation& request, uint64_t alignment) {
  return owns_pages(request) ? std::max(alignment, page_bytes()) : alignment;
}

void allocated(const Allocation& allocation) {
  if (!is_on()) return;
  const MemoryKind kind = allocation.kind;
  if (!is_transient(kind)) histories().begin(allocation.address);
  if (check::options().is_fast) return;
  if (!is_transient(kind)) check::forget_uses(allocation.address, allocation.bytes);
  if (is_host_visible(allocation)) {
    ordering::keep_pace();
    watch_host();
  }
  // The host writes other memory unseen, and could store the very pattern that marks it as unwritten.
  const bool starts_undefined =
      kind == MemoryKind::Plain || kind == MemoryKind::Pool || kind == MemoryKind::Graph || kind == MemoryKind::Heap;
  if (starts_undefined && allocation.residence == Residence::Device) {
    const DeviceAccess access;
    check::track_allocation(allocation.address, allocation.bytes);
  }
}

void freed(const Allocation& allocation) {
  if (!is_on()) return;
  check::forget_allocation(allocation.address);
  if (is_transient(allocation.kind)) return;
  histories().end(allocation.address);
  pool_pieces().remove_pools(allocation.address, allocation.bytes);
}

void transferred(uint64_t to, uint64_t from, uint64_t bytes) {
  if (!check::options().is_thorough()) return;
  check::note_transfer(to, from, bytes);
  check::Activity* const activity = check::Activity::current();
  if (!activity) return;
  std::vector<check::Touch> touches{{to, to + bytes, check::Use::Write}};
  if (from) touches.push_back({from, from + bytes, check::Use::Read});
  activity->add({from ? "a copy" : "a fill"}, std::move(touches));
}

void before_routine(const char* name, const LibraryWork& work) {
  if (!check::options().is_thorough()) return;
  std::vector<LibraryAccess> accesses = work.accesses();
  std::erase_if(accesses, [](const LibraryAccess& access) { return access.is_partial; });
  check::WrittenCache cache;
  for (const LibraryAccess& access : accesses) {
    const check::WrittenBytes* written = access.is_read ? cache.find(access.address) : nullptr;
    const std::optional<uint64_t> address =
        written ? written->first_unwritten(access.address, access.bytes) : std::nullopt;
    if (!address) continue;
    report_at(Kind::Uninitialized, fmt::format("{} reads memory that nothing wrote, in {}", name, access.operand),
              *address, 1);
    break;
  }
  std::vector<check::Touch> touches;
  for (const LibraryAccess& access : accesses) {
    check::WrittenBytes* written = access.is_written ? cache.find(access.address) : nullptr;
    if (written) written->write_range(access.address, access.bytes);
    touches.push_back(
        {access.address, access.address + access.bytes, access.is_written ? check::Use::Write : check::Use::Read});
  }
  if (check::Activity::current()) check::Activity::current()->add({name}, std::move(touches));
}

void report_bad_range(const char* role, uint64_t address, uint64_t bytes) {
  if (!is_on()) return;
  has_reported_range = true;
  report_at(Kind::BadCopy, fmt::format("the {} of {} is not within an allocation", role, count_of(bytes, "byte")),
            address, bytes);
}

bool take_reported_range() { return std::exchange(has_reported_range, false); }

void report_invalid_free(uint64_t address) {
  if (is_on()) report_at(Kind::InvalidFree, "free of an address that starts no live allocation", address, 1);
}

void report_leaks(CUcontext context) {
  if (!check::options().reports_leaks) return;
  std::map<std::string, std::pair<check::Finding, unsigned>> leaks;
  for (const Allocation& each : memory().live_allocations()) {
    const bool needs_free =
        each.kind == MemoryKind::Plain || each.kind == MemoryKind::Pool || each.kind == MemoryKind::Heap;
    if (!needs_free || (context && each.context != context)) continue;
    check::Finding finding(Kind::Leak, fmt::format("a {}-byte {} was never freed", each.bytes, name_of(each)));
    finding.add_call(each.kind == MemoryKind::Heap ? "Allocated by a kernel" : "Allocated", region_of(each).allocation,
                     true);
    ++leaks.try_emplace(finding.identity(), finding, 0).first->second.second;
  }
  for (auto& [identity, leak] : leaks) {
    if (leak.second > 1) leak.first.note = fmt::format("There are {} of them.", leak.second);
    check::publish(std::move(leak.first));
  }
}

bool report_host_touch(uint64_t address) {
  if (!check::options().is_thorough()) return false;
  const std::optional<Allocation> allocation = memory().find(address);
  if (!allocation || !is_host_visible(*allocation)) return false;
  if (check::report_host_touch(address, device_memory())) return true;
  // Another thread may have lifted the guard meanwhile. If not, the same access faults again at once.
  thread_local uint64_t retried = 0;
  return std::exchange(retried, address) != address;
}

std::string place_of_call() {
  const std::vector<check::Frame> frames =
      is_on() ? check::CallScope::current()->frames() : std::vector<check::Frame>();
  return frames.empty() || frames[0].file.empty() ? "" : ", at " + tidy_line(frames[0].place());
}

}  // namespace softwarp::device::checking
