#include "exec/tensor/product.hpp"

#include <immintrin.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/small_float.hpp"
#include "support/vectorize.hpp"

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

[[gnu::target("avx2,f16c")]] void widen_halves(uint32_t* words, size_t count) {
  for (auto* at = reinterpret_cast<__m256i*>(words); count != 0; count -= 8, ++at) {
    const __m256i halves = _mm256_and_si256(_mm256_loadu_si256(at), _mm256_set1_epi32(0xffff));
    const __m128i packed = _mm_packus_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
    _mm256_storeu_si256(at, _mm256_castps_si256(_mm256_cvtph_ps(packed)));
  }
}

[[gnu::target("avx2,f16c")]] void narrow_to_halves(uint32_t* words, size_t count) {
  for (auto* at = reinterpret_cast<__m256i*>(words); count != 0; count -= 8, ++at) {
    const __m128i halves = _mm256_cvtps_ph(_mm256_castsi256_ps(_mm256_loadu_si256(at)), _MM_FROUND_TO_NEAREST_INT);
    _mm256_storeu_si256(at, _mm256_cvtepu16_epi32(halves));
  }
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
    vectorized<add_integers>()(&band, &partial, form.saturates);
  } else if (form.scale_blocks != 0) {
    const unsigned depth = band.depth / form.scale_blocks;
    for (unsigned block = 0; block < form.scale_blocks; ++block) {
      const Partial partial(band, block * depth, depth);
      vectorized<add_scaled>()(&band, &partial, block);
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
