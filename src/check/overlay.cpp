#include "check/overlay.hpp"

#include "check/stored_byte.hpp"

namespace softwarp::check {
namespace {

uint32_t first_bits(unsigned count) { return UINT32_MAX >> (32 - count); }

}  // namespace

void UndoLog::save(uint64_t address, uint32_t bytes, const WrittenBytes* written) {
  const auto* start = reinterpret_cast<const std::byte*>(address);
  contents_.insert(contents_.end(), start, start + bytes);
  if (!written || written->written_from(address, bytes) == bytes) return entries_.push_back({address, bytes, false});
  for (uint64_t at = address; at < address + bytes; ++at) {
    const bool is_unwritten = written->unwritten(at, 1);
    if (at == address || entries_.back().is_unwritten != is_unwritten) entries_.push_back({at, 0, is_unwritten});
    ++entries_.back().bytes;
  }
}

void UndoLog::clear() {
  entries_.clear();
  contents_.clear();
}

void Overlay::reset(const UndoLog& log) {
  lines_.clear();
  size_t offset = log.contents_.size();
  for (auto entry = log.entries_.rbegin(); entry != log.entries_.rend(); ++entry) {
    offset -= entry->bytes;
    for (uint32_t i = 0; i < entry->bytes; ++i) {
      put(entry->address + i, log.contents_[offset + i]);
      mark(entry->address + i, 1, entry->is_unwritten);
    }
  }
}

void Overlay::put(uint64_t address, std::byte value) {
  Line& line = lines_[address / kLineBytes];
  line.bytes[address % kLineBytes] = value;
  line.present |= 1U << address % kLineBytes;
}

uint32_t Overlay::unwritten(uint64_t address, unsigned bytes, uint32_t beneath) const {
  const auto found = lines_.find(address / kLineBytes);
  if (found == lines_.end()) return beneath;
  const unsigned shift = address % kLineBytes;
  return ((beneath & ~(found->second.marked >> shift)) | found->second.unwritten >> shift) & first_bits(bytes);
}

void Overlay::mark(uint64_t address, unsigned bytes, uint32_t undefined) {
  Line& line = lines_[address / kLineBytes];
  const unsigned shift = address % kLineBytes;
  line.marked |= first_bits(bytes) << shift;
  line.unwritten = (line.unwritten & ~(first_bits(bytes) << shift)) | undefined << shift;
}

void Overlay::store(const ir::Function& function, const interp::MemoryAccess& access) {
  for (const unsigned lane : exec::LanesOf(access.lanes)) {
    const uint64_t start = access.addresses[lane];
    for (uint64_t at = start; at < start + access.bytes; ++at) put(at, stored_byte(function, access, lane, at));
  }
}

void Overlay::load(const ir::Function& function, const interp::MemoryAccess& access) const {
  for (const unsigned lane : exec::LanesOf(access.lanes)) {
    const auto found = lines_.find(access.addresses[lane] / kLineBytes);
    const unsigned first = access.addresses[lane] % kLineBytes;
    if (found == lines_.end() || first % access.bytes) continue;
    for (unsigned byte = 0; byte < access.bytes; ++byte) {
      if (!(found->second.present >> (first + byte) & 1)) continue;
      const unsigned element = byte / access.mode.bytes;
      const unsigned held = ir::width(function.type(access.step.inst.result(element))) / 8;
      auto* const lanes = static_cast<std::byte*>(access.step.results[element]);
      lanes[lane * held + byte % access.mode.bytes] = found->second.bytes[first + byte];
    }
  }
}

void Overlay::flush() const {
  for (const auto& [number, line] : lines_) {
    for (const unsigned byte : exec::LanesOf(line.present)) {
      const uint64_t address = number * kLineBytes + byte;
      *reinterpret_cast<std::byte*>(address) = line.bytes[byte];
      if (const auto written = written_bytes_at(address)) written->write(address, 1, line.unwritten >> byte & 1);
    }
  }
}

}  // namespace softwarp::check
