// Between a warp's registers and bands of 16 rows, as mma and wgmma lay them out.
#pragma once

#include "exec/lanes.hpp"
#include "exec/tensor/product.hpp"

namespace softwarp::exec {

// Sixteen rows of A, 32 bytes each.
struct RowsOfA {
  uint32_t words[kBandRows][8] = {};

  RowsOfA() = default;
  RowsOfA(const Lanes* registers, unsigned count);
  void decode(ir::Encoding encoding, Panel& panel) const;
};

// Eight columns of B, from up to four registers.
void decode_columns(const Lanes* registers, unsigned count, ir::Encoding encoding, Panel& panel);

// Some of the registers that hold a band's sums.
struct SumRegisters {
  uint32_t* sums;
  size_t pitch;
  bool is_half;
  unsigned first;
  unsigned count;

  void put(const Lanes* registers, Mask lanes) const;
  void fetch(Lanes* registers) const;
};

// From each lane's word of metadata.
void find_places(const ir::ProductForm& form, const uint32_t* metadata, SparsePlaces& places);

}  // namespace softwarp::exec
