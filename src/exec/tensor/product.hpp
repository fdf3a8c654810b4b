// The arithmetic of every tensor-core instruction that is no Op::Mma.
#pragma once

#include "exec/tensor/panel.hpp"

namespace softwarp::exec {

constexpr unsigned kBandRows = 16;
constexpr unsigned kMaxBandColumns = 256;

// The k at which each stored element of a sparse A belongs: [stored k][row].
using SparsePlaces = uint8_t[64][kBandRows];

// Sixteen rows of a product.
struct Band {
  Factor a;
  Factor b;
  unsigned depth = 0;        // of A, as it is stored
  unsigned columns = 0;      // a multiple of 8
  uint32_t* sums = nullptr;  // C and then D, by rows; an f16 is in the low half of its word
  size_t pitch = 0;
  float weight = 1;  // of C; with 0 it is not read
  const uint8_t (*places)[kBandRows] = nullptr;
  Factor a_scales;  // k counts blocks
  Factor b_scales;

  uint32_t* row(size_t index) const { return sums + index * pitch; }
  // The k of B that goes with a stored element of A.
  unsigned place(size_t k, size_t row) const { return places ? places[k][row] : k; }
};

// Needs the default floating-point environment.
void multiply(const ir::ProductForm& form, const Band& band);

// These add A B to sums of binary32, and leave a GPU's NaN for any other.
void add_fused(const Band& band);
void add_as_hopper(const ir::ProductForm& form, const Band& band);

}  // namespace softwarp::exec
