#include "exec/routines/tensor_box.hpp"

#include <algorithm>

#include "exec/routines/bulk_copy.hpp"

namespace softwarp::exec {
namespace {

using ir::TensorMap;
using ir::TensorMode;

// In .im2col::w::128, a halo follows each run of pixels.
constexpr unsigned kWidePixels = 128;
constexpr unsigned kWideRun = 32;

// With an interleave, the first axis counts groups of this many bytes.
unsigned group_bytes(const TensorMap& map) { return kChunkBytes * unsigned(map.interleave); }

TensorMap::Kind kind_for(TensorMode mode) {
  if (mode == TensorMode::Tile || mode == TensorMode::FourRows) return TensorMap::Kind::Tiled;
  return mode == TensorMode::Im2col ? TensorMap::Kind::Im2col : TensorMap::Kind::Im2colWide;
}

}  // namespace

TensorBox::TensorBox(const TensorMap& map, ir::BulkUse use, const Operands& operands)
    : map_(map), use_(use), operands_(operands) {
  check_map();
  check_coordinates();
  // The axis before the last counts an interleaved tensor's groups of channels, of which a box has one.
  if (map.interleave != TensorMap::Interleave::None && use.mode == TensorMode::Tile && map.last_axis >= 2)
    map_.last_in_box[map.last_axis - 1] = 0;
  rows_ = count_rows();
  if (map.interleave == TensorMap::Interleave::None) {
    const unsigned bits = (map.last_in_box[0] + 1) * map.element_bits();
    if (bits % (8 * chunk_bytes()) != 0) {
      fail(Failure::IllegalInstruction, "the rows of the tensor map's box are no multiple of 16 bytes");
    }
    chunks_ = bits / (8 * chunk_bytes());
  } else {
    chunks_ = taken(0) * group_bytes(map) / kChunkBytes;
  }
  if (map.swizzle == TensorMap::Swizzle::None) return;
  const unsigned span = map.swizzle == TensorMap::Swizzle::Bytes96 ? 32 : map.swizzle_bytes();
  if (map.atom != TensorMap::Atom::Bytes16) atom_shift_ = map.atom == TensorMap::Atom::Bytes64 ? 6 : 5;
  line_mask_ = (span >> atom_shift_) - 1;
}

void TensorBox::check_map() const {
  const bool is_sane = map_.type <= TensorMap::Type::PaddedB6 && map_.interleave <= TensorMap::Interleave::Bytes32 &&
                       map_.swizzle <= TensorMap::Swizzle::Bytes96 && map_.atom <= TensorMap::Atom::Bytes64 &&
                       map_.kind <= TensorMap::Kind::Im2colWide && map_.last_axis < TensorMap::kMaxRank &&
                       (map_.atom == TensorMap::Atom::Bytes16 || map_.swizzle == TensorMap::Swizzle::Bytes128);
  if (!is_sane || map_.address == 0)
    fail(Failure::IllegalInstruction, "a tensor copy's operand is no valid tensor map");
  if (map_.last_axis + 1 != use_.count) {
    fail(Failure::IllegalInstruction, "a copy of {} dimensions has a tensor map of {}", use_.count, map_.last_axis + 1);
  }
  if (map_.kind != kind_for(use_.mode)) {
    fail(Failure::IllegalInstruction, "the tensor map was encoded for another mode than the copy's");
  }
  if (use_.mode == TensorMode::FourRows && map_.last_in_box[1] != 0) {
    fail(Failure::IllegalInstruction, "a gather or scatter needs a tensor map whose box is one row");
  }
}

void TensorBox::check_coordinates() const {
  const int64_t first = operands_.coordinates[0];
  if (map_.interleave == TensorMap::Interleave::None && first * map_.element_bits() % (8 * chunk_bytes()) != 0) {
    fail(Failure::IllegalInstruction, "a box must start at a multiple of 16 bytes in its row, but starts at element {}",
         first);
  }
  if (use_.route != ir::BulkRoute::ToGlobal) return;
  if (const int32_t least = std::ranges::min(operands_.coordinates); least < 0) {
    fail(Failure::IllegalInstruction, "a tensor store has the negative coordinate {}", least);
  }
}

uint64_t TensorBox::count_rows() const {
  const unsigned halo = operands_.offsets[0];
  switch (use_.mode) {
    case TensorMode::FourRows: return 4;
    case TensorMode::Im2col: return map_.last_in_box[1] + 1;
    case TensorMode::Im2colWide: return map_.last_in_box[1] + 1 + halo;
    case TensorMode::Im2colWide128: return kWidePixels + kWidePixels / kWideRun * halo;
    case TensorMode::Tile: break;
  }
  // No box that fits in shared memory comes near this, and products of it cannot overflow.
  constexpr uint64_t kTooMany = uint64_t{1} << 32;
  uint64_t rows = 1;
  for (unsigned axis = 1; axis <= map_.last_axis; ++axis) rows = std::min(rows * taken(axis), kTooMany);
  return rows;
}

TensorBox::Chunk TensorBox::chunk(unsigned index) const {
  const int64_t first = operands_.coordinates[0];
  int64_t offset = first * map_.element_bits() / 8 + int64_t{index} * chunk_bytes();
  int64_t end = size(0) * map_.element_bits() / 8;
  if (const unsigned group = group_bytes(map_)) {
    offset = (first + int64_t{index * kChunkBytes / group} * step(0)) * group + index * kChunkBytes % group;
    end = size(0) * group;
  }
  return {offset, offset < 0 ? 0 : unsigned(std::clamp<int64_t>(end - offset, 0, chunk_bytes()))};
}

bool TensorBox::has_plain_rows() const {
  const Chunk first = chunk(0);
  const Chunk last = chunk(chunks_ - 1);
  return first.bytes == kChunkBytes && last.bytes == kChunkBytes &&
         last.offset - first.offset == int64_t{chunks_ - 1} * kChunkBytes;
}

uint64_t TensorBox::row_at(const Position& position) const {
  uint64_t address = map_.address;
  for (unsigned axis = 1; axis <= map_.last_axis; ++axis) {
    if (position[axis] < 0 || position[axis] >= size(axis)) return 0;
    address += position[axis] * map_.strides[axis - 1];
  }
  return address;
}

void TensorBox::list_rows(std::vector<uint64_t>& rows) const {
  rows.clear();
  switch (use_.mode) {
    case TensorMode::Tile: return list_tile_rows(rows);
    case TensorMode::Im2col: return list_pixels(rows);
    case TensorMode::Im2colWide:
    case TensorMode::Im2colWide128: return list_wide_pixels(rows);
    case TensorMode::FourRows:
      for (unsigned i = 1; i <= rows_; ++i) rows.push_back(row_at({0, operands_.coordinates[i]}));
  }
}

void TensorBox::list_tile_rows(std::vector<uint64_t>& rows) const {
  Position position;
  std::ranges::copy(operands_.coordinates, position.begin());
  while (rows.size() < rows_) {
    rows.push_back(row_at(position));
    for (unsigned axis = 1; axis <= map_.last_axis; ++axis) {
      position[axis] += step(axis);
      if (position[axis] - operands_.coordinates[axis] <= map_.last_in_box[axis]) break;
      position[axis] = operands_.coordinates[axis];
    }
  }
}

// A filter's corner walks the bounding box from the given pixel on, and then that of the next image.
void TensorBox::list_pixels(std::vector<uint64_t>& rows) const {
  const unsigned image_axis = map_.last_axis;
  Position corner;
  std::ranges::copy(operands_.coordinates, corner.begin());
  while (rows.size() < rows_) {
    Position pixel = corner;
    for (unsigned axis = 1; axis < image_axis; ++axis) pixel[axis] += operands_.offsets[axis - 1];
    rows.push_back(row_at(pixel));
    unsigned axis = 1;
    for (; axis < image_axis; ++axis) {
      corner[axis] += step(axis);
      if (corner[axis] < size(axis) + map_.upper_corner[axis - 1]) break;
      corner[axis] = map_.lower_corner[axis - 1];
    }
    if (axis == image_axis) ++corner[axis];
  }
}

// The bounding box is one line of an image. A halo is the pixels that would come next.
void TensorBox::list_wide_pixels(std::vector<uint64_t>& rows) const {
  const unsigned halo = operands_.offsets[0];
  const unsigned shift = operands_.offsets[1];
  const unsigned run = use_.mode == TensorMode::Im2colWide128 ? kWideRun : map_.last_in_box[1] + 1;
  const auto walk = [&](Position& pixel, unsigned count) {
    for (unsigned i = 0; i < count; ++i) {
      rows.push_back(row_at(pixel));
      pixel[1] += step(1);
      if (pixel[1] < size(1) + map_.upper_corner[0] + shift) continue;
      pixel[1] = int64_t{map_.lower_corner[0]} + shift;
      ++pixel[map_.last_axis];
    }
  };
  Position pixel;
  std::ranges::copy(operands_.coordinates, pixel.begin());
  pixel[1] += shift;
  while (rows.size() < rows_) {
    walk(pixel, run);
    Position beyond = pixel;
    walk(beyond, halo);
  }
}

}  // namespace softwarp::exec
