#include "check/unwritten.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <mutex>
#include <new>

namespace softwarp::check {
namespace {

// Filling a larger one, which may be an arena that is never used up, would take memory that the program does not.
constexpr uint64_t kMaxTrackedBytes = uint64_t{1} << 30;

struct Tracked {
  std::mutex mutex;
  std::map<uint64_t, std::shared_ptr<WrittenBytes>> by_address;
};

Tracked& tracked() {
  static Tracked& all = *new Tracked;
  return all;
}

}  // namespace

WrittenBytes::WrittenBytes(std::byte* start, uint64_t bytes)
    : start_(start), bytes_(bytes), bits_(static_cast<uint32_t*>(std::calloc(bytes / 32 + 1, 4)), std::free) {
  if (!bits_) throw std::bad_alloc();
  std::memset(start, kUnwrittenByte, bytes);
}

uint32_t WrittenBytes::with_pattern(uint64_t offset, unsigned bytes, uint32_t missing) const {
  for (uint64_t at = offset / 4 * 4; at < std::min((offset + bytes + 3) / 4 * 4, bytes_); ++at) {
    if (word(at) >> at % 32 & 1 || start_[at] == std::byte{kUnwrittenByte}) continue;
    missing &= ~(0xfU << (at % 32 / 4 * 4) >> offset % 32);
  }
  return missing;
}

uint64_t WrittenBytes::written_from(uint64_t at, uint64_t most) const {
  const uint64_t start = at - address();
  uint64_t end = start;
  // No bit past the last byte is set.
  do end += std::countr_one(word(end) >> end % 32);
  while (end % 32 == 0 && end - start < most && word(end) & 1);
  return std::min(end - start, most);
}

std::optional<uint64_t> WrittenBytes::first_unwritten(uint64_t at, uint64_t bytes) const {
  const uint64_t end = std::min(at + bytes, address() + bytes_);
  for (; at < end; ++at) {
    at += written_from(at, end - at);
    if (at < end && unwritten(at, 1)) return at;
  }
  return std::nullopt;
}

uint64_t WrittenBytes::written_end() {
  const uint64_t known = written_prefix_;
  const uint64_t prefix = known + written_from(address() + known, bytes_ - known);
  if (prefix != known) written_prefix_ = prefix;
  return address() + prefix;
}

void WrittenBytes::write_range(uint64_t at, uint64_t bytes) {
  const uint64_t end = std::min(at - address() + bytes, bytes_);
  for (uint64_t offset = at - address(), step = 0; offset < end; offset += step) {
    step = std::min(32 - offset % 32, end - offset);
    write(address() + offset, step);
  }
}

void track_allocation(uint64_t address, uint64_t bytes) {
  if (bytes > kMaxTrackedBytes) return;
  auto written = std::make_shared<WrittenBytes>(reinterpret_cast<std::byte*>(address), bytes);
  const std::lock_guard lock(tracked().mutex);
  tracked().by_address[address] = std::move(written);
}

void forget_allocation(uint64_t address) {
  const std::lock_guard lock(tracked().mutex);
  tracked().by_address.erase(address);
}

std::shared_ptr<WrittenBytes> written_bytes_at(uint64_t address) {
  const std::lock_guard lock(tracked().mutex);
  auto found = tracked().by_address.upper_bound(address);
  return found != tracked().by_address.begin() && (--found)->second->holds(address) ? found->second : nullptr;
}

uint64_t written_end(const Region& region) {
  const uint64_t end = region.address + region.bytes;
  const auto written = written_bytes_at(region.address);
  if (!written) return end;
  const uint64_t from = std::clamp(written->written_end(), region.address, end);
  // A pool's piece may be whole though one before it is not.
  return from == region.address ? from + written->written_from(from, region.bytes) : from;
}

WrittenBytes* WrittenCache::find(uint64_t address) {
  for (const auto& each : recent_) {
    if (each && each->holds(address)) return each.get();
  }
  auto found = written_bytes_at(address);
  return found ? (recent_[next_++ % recent_.size()] = std::move(found)).get() : nullptr;
}

void note_transfer(uint64_t to, uint64_t from, uint64_t bytes) {
  const auto target = written_bytes_at(to);
  if (!target) return;
  target->write_range(to, bytes);
  const auto source = written_bytes_at(from);
  for (uint64_t offset = 0; source && offset < bytes;) {
    const unsigned step = (to + offset) % 32 || (from + offset) % 32 || bytes - offset < 32 ? 1 : 32;
    target->write(to + offset, step, source->unwritten(from + offset, step));
    offset += step;
  }
}

}  // namespace softwarp::check
