#include "device/memory/transfer.hpp"

#include <algorithm>
#include <cstring>

#include "device/checking.hpp"
#include "device/context.hpp"
#include "device/engine/thread_pool.hpp"
#include "device/memory/array.hpp"
#include "device/memory/veil.hpp"
#include "device/memory/virtual_memory.hpp"
#include "device/ordering.hpp"
#include "device/work/stream.hpp"
#include "exec/faults.hpp"
#include "support/settings.hpp"

namespace softwarp::device {
namespace {

// a * b + c, for sizes that a client gave.
uint64_t checked(uint64_t a, uint64_t b, uint64_t c = 0) {
  uint64_t result = 0;
  require(!__builtin_mul_overflow(a, b, &result) && !__builtin_add_overflow(result, c, &result));
  return result;
}

bool fits(uint64_t offset, uint64_t size, uint64_t limit) { return offset <= limit && size <= limit - offset; }

[[noreturn]] void refuse_range(const char* role, uint64_t address, uint64_t bytes) {
  checking::report_bad_range(role, address, bytes);
  refuse(CUDA_ERROR_INVALID_VALUE);
}

// Whether a synchronous call on this memory returns only when it is done.
bool is_awaited(const Allocation& allocation) {
  return allocation.residence != Residence::Device || allocation.syncs_operations;
}

bool awaits_everything(const Stream& stream) { return stream.context()->flags() & CU_CTX_SYNC_MEMOPS; }

// A copy of pageable memory that waits for its turn in a stream. Null if too much is waiting already.
std::shared_ptr<std::byte> make_staging_buffer(uint64_t bytes) {
  constexpr uint64_t kMaxStagedBytes = 32 << 20;
  static std::atomic<uint64_t> staged_bytes = 0;
  if (staged_bytes + bytes > kMaxStagedBytes) return nullptr;
  auto* buffer = new std::byte[bytes];
  staged_bytes += bytes;
  return {buffer, [bytes](const std::byte* used) {
            delete[] used;
            staged_bytes -= bytes;
          }};
}

// Another stream may free the memory meanwhile, which is the program's fault, but no reason to crash.
template <typename Body>
void run_on_borrowed_memory(const char* what, Body body) try {
  exec::run_guarded([](void* erased) { (*static_cast<Body*>(erased))(); }, &body);
} catch (const Error& error) {
  fail(error.failure(), "{} uses memory that was freed while it ran: {}", what, error.what());
}

// Calls body(offset, size) on pieces of a range of borrowed memory, on several threads if it is large.
template <typename Body>
void share_out(const char* what, uint64_t bytes, Body body) {
  constexpr uint64_t kPiece = 2 << 20;
  if (bytes < 2 * kPiece) return body(0, bytes);
  std::atomic<uint64_t> next = 0;
  std::atomic_flag has_failed;
  std::optional<Error> failure;
  Crew::run(unsigned(std::min<uint64_t>(settings().threads, bytes / kPiece)) - 1, [&](Crew& crew) {
    crew.recruit();
    try {
      run_on_borrowed_memory(what, [&] {
        for (uint64_t at = 0; (at = next.fetch_add(kPiece)) < bytes;) body(at, std::min(kPiece, bytes - at));
      });
    } catch (const Error& error) {
      if (!has_failed.test_and_set()) failure = error;
    }
  });
  if (failure) throw Error(*failure);
}

template <typename Element>
void fill_row(uint64_t address, uint64_t count, unsigned value) {
  std::fill_n(reinterpret_cast<Element*>(address), count, static_cast<Element>(value));
}

}  // namespace

Copy::Copy(const CopyEnd& to, const CopyEnd& from, const Extent& extent) : extent_(extent), to_{to}, from_{from} {
  if (checked(checked(extent.width_bytes, extent.height), extent.depth) == 0) return;
  to_ = locate(to, extent, /*is_written=*/true);
  from_ = locate(from, extent, /*is_written=*/false);
}

Copy::Region Copy::locate(const CopyEnd& end, const Extent& extent, bool is_written) {
  require(end.type >= CU_MEMORYTYPE_HOST && end.type <= CU_MEMORYTYPE_UNIFIED);
  Region region{end, end.address, end.pitch};
  if (end.type == CU_MEMORYTYPE_ARRAY) {
    const auto array = Array::get(end.array);
    const ir::TextureLevel& layout = array->layout();
    require(fits(end.x_bytes, extent.width_bytes, array->row_bytes()) && fits(end.y, extent.height, layout.height) &&
            fits(end.z, extent.depth, layout.depth));
    region = {end, layout.address, layout.row_pitch, layout.slice_pitch, false, false, array};
  } else {
    if (extent.height > 1 || extent.depth > 1) require(fits(end.x_bytes, extent.width_bytes, end.pitch));
    if (extent.depth > 1) require(fits(end.y, extent.height, end.rows));
    region.slice_pitch = checked(end.pitch, end.rows);
  }
  const auto offset = [&](uint64_t x, uint64_t y, uint64_t z) {
    return checked(z, region.slice_pitch, checked(y, region.pitch, x));
  };
  region.address = checked(1, region.address, offset(end.x_bytes, end.y, end.z));
  if (region.owner) return region;

  const auto allocation = memory().find_even_if_freed(region.address);
  if (allocation && allocation->kind == MemoryKind::Heap)
    refuse(CUDA_ERROR_INVALID_VALUE, "a copy cannot reach memory from a kernel's malloc");
  const uint64_t span = offset(extent.width_bytes, extent.height - 1, extent.depth - 1);
  const bool is_covered = allocation && memory().covers(region.address, span, is_written);
  if (!is_covered && allocation && allocation->kind == MemoryKind::Registered) {
    refuse(CUDA_ERROR_INVALID_VALUE,
           "a copy that starts in a registered range must end in it, and not write it if it is read-only");
  }
  region.is_pageable = !allocation;
  const bool is_on_host = region.is_pageable && end.type != CU_MEMORYTYPE_DEVICE && !is_unmapped(region.address) &&
                          !virtual_memory().is_reserved(region.address);
  if (!is_covered && !is_on_host)
    refuse_range(is_written ? "target of a copy" : "source of a copy", region.address, span);
  region.is_awaited = region.is_pageable || is_awaited(*allocation);
  if (is_covered) region.borrowed_bytes = span;
  return region;
}

void Copy::move_bytes(const Region& to, const Region& from, const Extent& extent) {
  const bool is_dense = to.pitch == extent.width_bytes && from.pitch == extent.width_bytes;
  const uint64_t rows_at_once = is_dense ? extent.height : 1;
  for (uint64_t z = 0; z < extent.depth; ++z) {
    for (uint64_t y = 0; y < extent.height; y += rows_at_once) {
      const uint64_t target = to.address + z * to.slice_pitch + y * to.pitch;
      const uint64_t source = from.address + z * from.slice_pitch + y * from.pitch;
      const uint64_t bytes = extent.width_bytes * rows_at_once;
      const auto move = [&](uint64_t at, uint64_t size) {
        std::memmove(pointer_to(target + at), pointer_to(source + at), size);
      };
      const bool overlaps = target < source + bytes && source < target + bytes;
      if (to.is_pageable || from.is_pageable || overlaps) {
        move(0, bytes);
      } else {
        share_out("a copy", bytes, move);
      }
      checking::transferred(target, source, bytes);
    }
  }
}

void Copy::run(const ContextServices&) const {
  for (const Region* region : {&to_, &from_}) {
    if (region->borrowed_bytes) check_still_mapped(region->address, region->borrowed_bytes, region == &to_);
  }
  if (extent_.bytes() == 0) return;
  // A fault in pageable memory is for the host's own handlers.
  if (to_.is_pageable || from_.is_pageable) return move_bytes(to_, from_, extent_);
  run_on_borrowed_memory("a copy", [&] { move_bytes(to_, from_, extent_); });
}

void Copy::run_here(Stream& stream) const {
  stream.wait_until_ready();
  const Unlocked unlocked;
  {
    const DeviceAccess access;
    const ordering::Turn turn(nullptr);
    run(*stream.context()->services());
  }
  draw_veil();
}

void Copy::start(Stream& stream, bool is_async) const {
  if (extent_.bytes() == 0) return;
  const bool is_blocking = !is_async && (to_.is_awaited || from_.is_awaited || awaits_everything(stream));
  if (stream.capture()) {
    if (!is_async) stream.refuse_if_captured();
    stream.submit(std::make_shared<Copy>(*this));
  } else if (is_blocking || to_.is_pageable) {
    run_here(stream);
  } else if (from_.is_pageable) {
    start_from_passing_source(stream);
  } else {
    stream.submit(std::make_shared<Copy>(*this));
  }
}

void Copy::start_from_passing_source(Stream& stream) const {
  const auto buffer = stream.is_ready() || !from_.is_awaited ? nullptr : make_staging_buffer(extent_.bytes());
  if (!buffer) return run_here(stream);
  const auto staged = std::make_shared<Copy>(*this);
  staged->from_ = {
      from_.given, address_of(buffer.get()), extent_.width_bytes, extent_.width_bytes * extent_.height, false, true,
      buffer};
  move_bytes(staged->from_, from_, extent_);
  stream.submit(staged);
}

std::string Copy::describe() const { return fmt::format("copy {} bytes", extent_.bytes()); }

CUDA_MEMCPY3D Copy::parameters() const {
  const auto host = [](const CopyEnd& end) {
    return end.type == CU_MEMORYTYPE_HOST ? pointer_to(end.address) : nullptr;
  };
  const auto device = [](const CopyEnd& end) { return end.type == CU_MEMORYTYPE_HOST ? 0 : end.address; };
  const CopyEnd& from = from_.given;
  const CopyEnd& to = to_.given;
  return {from.x_bytes,
          from.y,
          from.z,
          0,
          from.type,
          host(from),
          device(from),
          from.array,
          nullptr,
          from.pitch,
          from.rows,
          to.x_bytes,
          to.y,
          to.z,
          0,
          to.type,
          host(to),
          device(to),
          to.array,
          nullptr,
          to.pitch,
          to.rows,
          extent_.width_bytes,
          extent_.height,
          extent_.depth};
}

Fill::Fill(const CUDA_MEMSET_NODE_PARAMS& parameters) : parameters_(parameters) {
  const unsigned size = parameters.elementSize;
  require(size == 1 || size == 2 || size == 4);
  if (is_empty()) return;
  const uint64_t row_bytes = checked(parameters.width, size);
  require(parameters.dst % size == 0 &&
          (parameters.height == 1 || (parameters.pitch >= row_bytes && parameters.pitch % size == 0)));
  const uint64_t span = checked(parameters.height - 1, parameters.pitch, row_bytes);
  if (!memory().covers(parameters.dst, span, /*is_written=*/true))
    refuse_range("target of a fill", parameters.dst, span);
}

void Fill::start(Stream& stream, bool is_async) const {
  if (is_empty()) return;
  const auto target = memory().find(parameters_.dst);
  if (!is_async) stream.refuse_if_captured();
  stream.submit(std::make_shared<Fill>(*this));
  if (!is_async && (awaits_everything(stream) || (target && is_awaited(*target)))) stream.wait_until_ready();
}

void Fill::run(const ContextServices&) const {
  const auto& [address, pitch, value, size, width, height] = parameters_;
  if (is_empty()) return;
  check_still_mapped(address, (height - 1) * pitch + width * size, /*is_written=*/true);
  const bool is_one_byte = size == 1 || value == (value & 0xff) * (size == 2 ? 0x0101u : 0x01010101u);
  const auto fill = is_one_byte ? fill_row<uint8_t> : size == 2 ? fill_row<uint16_t> : fill_row<uint32_t>;
  run_on_borrowed_memory("a fill", [&, unit = is_one_byte ? 1 : size] {
    for (uint64_t y = 0; y < parameters_.height; ++y) {
      const uint64_t row = parameters_.dst + y * parameters_.pitch;
      const uint64_t bytes = parameters_.width * parameters_.elementSize;
      checking::transferred(row, 0, bytes);
      share_out("a fill", bytes, [&](uint64_t at, uint64_t piece) { fill(row + at, piece / unit, parameters_.value); });
    }
  });
}

std::string Fill::describe() const {
  return fmt::format("set {} bytes", parameters_.width * parameters_.height * parameters_.elementSize);
}

}  // namespace softwarp::device
