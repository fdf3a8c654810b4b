#include "exec/tensor/shared_matrix.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "support/host/processor.hpp"

namespace softwarp::exec {
namespace {

constexpr unsigned kChunkBytes = SharedLayout::kChunkBytes;
constexpr unsigned kChunkBits = kChunkBytes * 8;
// In a line: 256 columns of tf32, and those that .ws shifts in.
constexpr unsigned kMostChunks = 80;

uint32_t address_field(uint64_t descriptor, unsigned position) {
  return (descriptor >> position & 0x3fff) * kChunkBytes;
}

struct Extent {
  unsigned first_line;
  unsigned lines;
  unsigned first_chunk;
  unsigned chunks;
};

Extent extent_of(const SharedMatrix& matrix) {
  const unsigned bits = ir::encoded_bits(matrix.encoding);
  if (!matrix.layout.is_transposed()) return {matrix.first, matrix.count, 0, matrix.depth * bits / kChunkBits};
  return {0, matrix.depth, matrix.first * bits / kChunkBits, matrix.count * bits / kChunkBits};
}

void gather(const SharedMatrix* matrix, Extent extent, std::byte* to) {
  const SharedLayout layout = matrix->layout;
  const std::byte* memory = matrix->memory;
  for (unsigned line = extent.first_line; line < extent.first_line + extent.lines; ++line) {
    for (unsigned chunk = extent.first_chunk; chunk < extent.first_chunk + extent.chunks; ++chunk, to += kChunkBytes)
      std::memcpy(to, memory + layout.address(line, chunk), kChunkBytes);
  }
}

}  // namespace

SharedLayout::SharedLayout(uint64_t descriptor, unsigned span_bytes, bool is_transposed)
    : start_(address_field(descriptor, 0)),
      span_shift_(std::countr_zero(span_bytes / kChunkBytes)),
      span_step_(address_field(descriptor, 16)),
      group_step_(address_field(descriptor, 32)),
      phase_(descriptor >> 49 & 7),
      swizzle_mask_(span_bytes / kChunkBytes - 1),
      is_transposed_(is_transposed) {
  if (is_transposed && span_bytes == kChunkBytes) std::swap(span_step_, group_step_);
}

SharedLayout SharedLayout::of_wgmma(uint64_t descriptor, bool is_transposed) {
  constexpr unsigned kSpans[] = {kChunkBytes, 128, 64, 32};
  return {descriptor, kSpans[descriptor >> 62], is_transposed};
}

SharedLayout SharedLayout::of_tcgen05(uint64_t descriptor, bool is_transposed) {
  const unsigned swizzle = descriptor >> 61;
  if (swizzle % 2 == 1 && swizzle != 1)
    fail(Failure::IllegalInstruction, "the matrix descriptor {:#018x} has the invalid swizzling mode {}", descriptor,
         swizzle);
  if (descriptor >> 52 & 1)
    fail(Failure::Unsupported,
         "a matrix descriptor with an absolute leading address, which needs sm_103a, is not supported");
  if (swizzle != 1) return of_wgmma(descriptor, is_transposed);
  // Spans of 128 bytes, swizzled in pieces of 32.
  SharedLayout layout(descriptor, 128, is_transposed);
  layout.group_shift_ = is_transposed ? 2 : 3;
  layout.swizzle_mask_ = 3;
  layout.swizzle_shift_ = 5;
  return layout;
}

void SharedMatrix::decode(Panel& panel, unsigned at) const {
  const Extent whole = extent_of(*this);
  alignas(64) std::byte codes[Panel::kStripWidth * kMostChunks * kChunkBytes];
  for (unsigned line = 0; line < whole.lines; line += Panel::kStripWidth) {
    host::with_vectors<gather>(
        this, Extent{whole.first_line + line, Panel::kStripWidth, whole.first_chunk, whole.chunks}, +codes);
    if (layout.is_transposed()) {
      panel.set_lines(line, at, count, encoding, codes);
    } else {
      panel.set_strip(at + line, encoding, codes);
    }
  }
}

void SharedMatrix::list_ranges(std::vector<ByteRange>& ranges) const {
  const Extent extent = extent_of(*this);
  std::vector<uint32_t> addresses;
  for (unsigned line = 0; line < extent.lines; ++line) {
    for (unsigned chunk = 0; chunk < extent.chunks; ++chunk)
      addresses.push_back(layout.address(extent.first_line + line, extent.first_chunk + chunk));
  }
  std::ranges::sort(addresses);
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (i == 0 || addresses[i] > addresses[i - 1] + kChunkBytes) ranges.push_back({memory + addresses[i]});
    ranges.back().bytes = memory + addresses[i] + kChunkBytes - ranges.back().first;
  }
}

}  // namespace softwarp::exec
