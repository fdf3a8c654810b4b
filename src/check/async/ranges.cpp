#include "check/async/ranges.hpp"

#include <algorithm>

namespace softwarp::check {
namespace {

using exec::ByteRange;
using ir::Space;

uint64_t address_of(const ByteRange& range) { return reinterpret_cast<uint64_t>(range.first); }

void report(const ClusterView& view, const Stamp& stamp, const ByteRange& range, Space space, uint64_t address) {
  const std::optional<Region> region = view.reporter.nearest(space, address);
  Kind kind = Kind::OutOfBounds;
  std::string_view what = "access past the bounds of";
  if (region && region->is_freed && region->holds(address, 1)) {
    kind = Kind::UseAfterFree;
    what = "access to freed";
  } else if (!region && space == Space::Global && view.subject.memory.belongs_to_host(address)) {
    kind = Kind::HostPointer;
    what = "host pointer used as";
  }
  view.reporter.add(kind, stamp.site, 0, [&] {
    const std::string access =
        describe_access(range.use == ByteRange::Use::Read ? ir::Op::Load : ir::Op::Store, range.bytes);
    return Finding(kind, fmt::format("{} {} memory", what, name_of(space)), {view.event(access, stamp)},
                   view.reporter.locate(space, address, range.bytes));
  });
}

bool is_written(const ByteRange& range) {
  const std::shared_ptr<WrittenBytes> written = written_bytes_at(address_of(range));
  return !written || written->written_from(address_of(range), range.bytes) == range.bytes;
}

// Those bytes then count as written only if they have lost the pattern.
void leave_to_pattern(WrittenBytes& written, const ByteRange& range) {
  constexpr unsigned kChunk = 16;
  for (uint64_t at = address_of(range); at < address_of(range) + range.bytes && written.holds(at); at += kChunk)
    written.write(at, kChunk, (1U << kChunk) - 1);
}

}  // namespace

bool are_in_bounds(const ClusterView& view, const exec::Warp& warp, Mask lanes, std::span<const ByteRange> ranges) {
  std::optional<Region> region;
  Space region_space{};
  for (const ByteRange& range : ranges) {
    const std::optional<exec::SharedPlace> place = warp.block->cluster->find(range.first);
    const Space space = place ? Space::Shared : Space::Global;
    const uint64_t address = place ? place->offset : address_of(range);
    if (!region || region_space != space || !region->holds(address, 1)) region = view.reporter.nearest(space, address);
    region_space = space;
    if (region && !region->is_freed && region->holds(address, range.bytes)) continue;
    report(view, view.stamp(warp, lanes), range, space, address);
    return false;
  }
  return true;
}

void note_written(const ClusterView& view, const exec::Cluster& cluster, std::span<const ByteRange> ranges) {
  const bool is_defined = std::ranges::all_of(ranges, [&](const ByteRange& range) {
    return range.use != ByteRange::Use::Read || cluster.find(range.first) || is_written(range);
  });
  for (const ByteRange& range : ranges) {
    if (range.use != ByteRange::Use::Write) continue;
    const std::optional<exec::SharedPlace> place = cluster.find(range.first);
    if (!place) {
      if (const auto written = written_bytes_at(address_of(range)))
        written->write_range(address_of(range), range.bytes);
      continue;
    }
    Undefined::BlockState& block = *view.blocks[place->block->rank].undefined;
    std::erase_if(block.stored, [&](const auto& entry) { return entry.first - place->offset < range.bytes; });
    if (is_defined) {
      block.shared->write_range(address_of(range), range.bytes);
    } else {
      leave_to_pattern(*block.shared, range);
    }
  }
}

}  // namespace softwarp::check
