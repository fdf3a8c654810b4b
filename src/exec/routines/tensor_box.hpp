// The box that a tensor copy moves: rows of 16-byte chunks, and where each chunk lies in global and in shared memory.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "ir/async.hpp"
#include "ir/tensor_map.hpp"

namespace softwarp::exec {

class TensorBox {
 public:
  struct Operands {
    std::array<int32_t, ir::TensorMap::kMaxRank> coordinates{};
    std::array<uint16_t, 3> offsets{};  // im2col's, or the wide modes' halo and offset
  };
  // The part of a chunk that lies inside the tensor, which is its start.
  struct Chunk {
    int64_t offset;  // from its row's start in global memory
    unsigned bytes;
  };

  // Faults where a GPU does: for a map that does not suit the instruction, and for coordinates that it cannot take.
  TensorBox(const ir::TensorMap& map, ir::BulkUse use, const Operands& operands);

  const ir::TensorMap& map() const { return map_; }
  uint64_t row_count() const { return rows_; }
  unsigned chunks_in_row() const { return chunks_; }
  // Of a whole chunk in global memory: fewer than 16 for the padded types.
  unsigned chunk_bytes() const { return map_.is_padded() ? 2 * map_.element_bits() : 16; }
  // A row that is shorter than the swizzle takes as much room as that.
  unsigned pitch() const { return std::max(chunks_ * 16, map_.swizzle_bytes()); }
  uint64_t shared_bytes() const { return rows_ * pitch(); }
  uint64_t counted_bytes() const { return rows_ * chunks_ * chunk_bytes(); }

  // Where each row starts in global memory, or 0 for one outside the tensor.
  void list_rows(std::vector<uint64_t>& rows) const;
  Chunk chunk(unsigned index) const;
  // Whether the chunks of a row are all inside the tensor, whole, and side by side.
  bool has_plain_rows() const;

  // Swizzles act on shared addresses: the number of a 128-byte line flips bits of a chunk's place in it.
  uint32_t swizzled(uint32_t address) const { return address ^ (address >> 7 & line_mask_) << atom_shift_; }
  bool swaps_halves(uint32_t address) const {
    return map_.atom == ir::TensorMap::Atom::Bytes32Flipped && address >> 7 & 1;
  }

 private:
  using Position = std::array<int64_t, ir::TensorMap::kMaxRank>;

  void check_map() const;
  void check_coordinates() const;
  uint64_t count_rows() const;
  int64_t size(unsigned axis) const { return int64_t{map_.last_index[axis]} + 1; }
  unsigned step(unsigned axis) const { return map_.skipped[axis] + 1; }
  unsigned taken(unsigned axis) const { return map_.last_in_box[axis] / step(axis) + 1; }
  uint64_t row_at(const Position& position) const;
  void list_tile_rows(std::vector<uint64_t>& rows) const;
  void list_pixels(std::vector<uint64_t>& rows) const;
  void list_wide_pixels(std::vector<uint64_t>& rows) const;

  ir::TensorMap map_;
  ir::BulkUse use_;
  Operands operands_;
  uint64_t rows_ = 0;
  unsigned chunks_ = 0;
  uint32_t line_mask_ = 0;
  unsigned atom_shift_ = 4;
};

}  // namespace softwarp::exec
