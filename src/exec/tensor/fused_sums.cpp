// The inner loops. This file is compiled with contraction, which makes each step one fused multiply-add.
#include <bit>
#include <cmath>
#include <cstring>

#include "exec/tensor/product.hpp"
#include "support/host/processor.hpp"
#include "support/small_float.hpp"

namespace softwarp::exec {
namespace {

// Each tile's sums stay in registers. `unusual` gains bits if one is not finite.
template <size_t width, size_t rows, size_t vectors, bool is_sparse>
void add_tile(const Band& band, size_t row, size_t column, uint32_t (&unusual)[width]) {
  using Floats [[gnu::vector_size(4 * width)]] = float;
  using Words [[gnu::vector_size(4 * width)]] = uint32_t;
  const Factor a = band.a.from(0, row);
  const Factor b = band.b.from(0, column);
  const size_t pitch = band.pitch;
  uint32_t* const corner = band.row(row) + column;

  Floats sums[rows * vectors];
#pragma GCC unroll 16
  for (size_t i = 0; i < rows * vectors; ++i) {
    Floats start;
    std::memcpy(&start, corner + i / vectors * pitch + i % vectors * width, sizeof start);
    sums[i] = start;
  }
  for (size_t k = 0, depth = band.depth; k < depth; ++k) {
#pragma GCC unroll 16
    for (size_t i = 0; i < rows * vectors; ++i) {
      Floats factors;
      std::memcpy(&factors, &b.at(is_sparse ? band.places[k][row + i / vectors] : k, i % vectors * width),
                  sizeof factors);
      sums[i] += a.at(k, i / vectors) * factors;
    }
  }
  Words seen;
  std::memcpy(&seen, unusual, sizeof seen);
#pragma GCC unroll 16
  for (size_t i = 0; i < rows * vectors; ++i) {
    const Floats sum = sums[i];
    std::memcpy(corner + i / vectors * pitch + i % vectors * width, &sum, sizeof sum);
    seen |= Words(sum * 0) + Words(sum * 0);  // doubling drops the sign of a zero
  }
  std::memcpy(unusual, &seen, sizeof seen);
}

// Covers the columns from `column` on, as far as whole tiles do. Returns whether all of their sums are finite.
template <size_t width, size_t rows, size_t vectors, bool is_sparse>
bool add_tiles(const Band& band, size_t& column) {
  uint32_t unusual[width] = {};
  for (; column + width * vectors <= band.columns; column += width * vectors) {
    for (size_t row = 0; row < kBandRows; row += rows)
      add_tile<width, rows, vectors, is_sparse>(band, row, column, unusual);
  }
  uint32_t any = 0;
  for (const uint32_t bits : unusual) any |= bits;
  return any == 0;
}

template <size_t width, size_t rows, bool is_sparse>
bool add_band(const Band* band) {
  size_t column = 0;
  const bool wide_are_finite = add_tiles<width, rows, 2, is_sparse>(*band, column);
  return add_tiles<8, 8, 1, is_sparse>(*band, column) && wide_are_finite;
}

template <bool is_sparse>
bool add_on_this_processor(const Band& band) {
  static const bool kIsWide = host::has_wide_vectors();
  return kIsWide ? host::with_wide_vectors<add_band<16, 8, is_sparse>>(&band)
                 : host::with_vectors<add_band<8, 4, is_sparse>>(&band);
}

}  // namespace

void add_fused(const Band& band) {
  if (band.places ? add_on_this_processor<true>(band) : add_on_this_processor<false>(band)) return;
  for (unsigned row = 0; row < kBandRows; ++row) {
    for (uint32_t* sum = band.row(row); sum != band.row(row) + band.columns; ++sum) {
      if (std::isnan(std::bit_cast<float>(*sum))) *sum = kBinary32.nan();
    }
  }
}

}  // namespace softwarp::exec
