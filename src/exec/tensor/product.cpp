#include "exec/tensor/product.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/host/vectors.hpp"
#include "support/small_float.hpp"

namespace softwarp::exec {
namespace {

using ir::Encoding;
using ir::ProductForm;

// The products alone, of a part of the depth.
class Partial {
 public:
  Partial(Band band, unsigned first, unsigned depth) : columns_(band.columns) {
    std::fill_n(sums_, kBandRows * columns_, 0);
    band.sums = sums_;
    band.pitch = columns_;
    band.depth = depth;
    band.a = band.a.from(first, 0);
    if (band.places) {
      band.places += first;
    } else {
      band.b = band.b.from(first, 0);
    }
    add_fused(band);
  }

  float at(size_t row, size_t column) const { return std::bit_cast<float>(sums_[row * columns_ + column]); }

 private:
  alignas(64) uint32_t sums_[kBandRows * kMaxBandColumns];
  size_t columns_;
};

// One instruction's products of integers sum to less than 2^24, and so exactly in binary32.
void add_integers(const Band* band, const Partial* partial, bool saturates) {
  const int64_t least = saturates ? INT32_MIN : INT64_MIN;
  const int64_t most = saturates ? INT32_MAX : INT64_MAX;
  for (size_t row = 0, columns = band->columns; row < kBandRows; ++row) {
    uint32_t* sums = band->row(row);
    for (size_t n = 0; n < columns; ++n) {
      const int64_t sum = int64_t{int32_t(sums[n])} + int32_t(partial->at(row, n));
      sums[n] = uint32_t(std::min(std::max(sum, least), most));
    }
  }
}

// Two scales may leave binary32's range, though their block's share does not.
void add_scaled(const Band* band, const Partial* partial, unsigned block) {
  const float* b_scales = &band->b_scales.at(block, 0);
  for (size_t row = 0, columns = band->columns; row < kBandRows; ++row) {
    const double a_scale = band->a_scales.at(block, row);
    uint32_t* sums = band->row(row);
    for (size_t n = 0; n < columns; ++n) {
      const auto sum = float(std::bit_cast<float>(sums[n]) + a_scale * b_scales[n] * partial->at(row, n));
      sums[n] = std::isnan(sum) ? kBinary32.nan() : std::bit_cast<uint32_t>(sum);
    }
  }
}

[[SOFTWARP_VECTORS]] void widen_halves(uint32_t* words, size_t count) {
  for (size_t i = 0; i < count; i += 8)
    host::store(words + i, host::widen(host::truncate(host::load<host::Words>(words + i))));
}

[[SOFTWARP_VECTORS]] void narrow_to_halves(uint32_t* words, size_t count) {
  for (size_t i = 0; i < count; i += 8)
    host::store(words + i, host::extend(host::narrow(host::load<host::Floats>(words + i))));
}

// Leaves C as binary32 or as integers.
void start_row(const ProductForm& form, const Band& band, uint32_t* sums) {
  if (band.weight == 0) {
    std::fill_n(sums, band.columns, 0);
    return;
  }
  if (form.c == Encoding::F16) widen_halves(sums, band.columns);
  if (band.weight == 1) return;
  for (unsigned n = 0; n < band.columns; ++n)
    sums[n] = std::bit_cast<uint32_t>(std::bit_cast<float>(sums[n]) * band.weight);
}

}  // namespace

void multiply(const ProductForm& form, const Band& band) {
  if (band.weight != 1 || form.c == Encoding::F16) {
    for (unsigned row = 0; row < kBandRows; ++row) start_row(form, band, band.row(row));
  }
  if (form.d == Encoding::S32) {
    const Partial partial(band, 0, band.depth);
    host::vectorized<add_integers>()(&band, &partial, form.saturates);
  } else if (form.scale_blocks != 0) {
    const unsigned depth = band.depth / form.scale_blocks;
    for (unsigned block = 0; block < form.scale_blocks; ++block) {
      const Partial partial(band, block * depth, depth);
      host::vectorized<add_scaled>()(&band, &partial, block);
    }
  } else if (form.summing == ir::Summing::Fused) {
    add_fused(band);
  } else {
    add_as_hopper(form, band);
  }
  if (form.d != Encoding::F16) return;
  for (unsigned row = 0; row < kBandRows; ++row) narrow_to_halves(band.row(row), band.columns);
}

}  // namespace softwarp::exec
