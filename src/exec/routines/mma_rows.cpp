// A vector holds one row of B, C or D, with its columns in the order 0 2 4 6 1 3 5 7, which costs the fewest shuffles.
// This file is compiled for AVX2, so it calls nothing inline that other files share.
#include "exec/routines/mma_rows.hpp"

#include <immintrin.h>

namespace softwarp::exec {
namespace {

using ir::Element;
using ir::MmaShape;

constexpr size_t kRows = 8;  // in a band of A, C or D

__m256i load(const Lanes& reg, size_t lane) {
  return _mm256_load_si256(reinterpret_cast<const __m256i*>(reg.b32 + lane));
}
__m128i load_row(const Lanes& reg, size_t row) {
  return _mm_load_si128(reinterpret_cast<const __m128i*>(reg.b32) + row);
}
void store_row(Lanes& reg, size_t row, __m128i words) {
  _mm_store_si128(reinterpret_cast<__m128i*>(reg.b32) + row, words);
}

// Each of the four words that a register of B holds of every column.
void transpose(const Lanes& b, __m256i* words) {
  const __m256i low[] = {_mm256_unpacklo_epi32(load(b, 0), load(b, 8)),
                         _mm256_unpacklo_epi32(load(b, 16), load(b, 24))};
  const __m256i high[] = {_mm256_unpackhi_epi32(load(b, 0), load(b, 8)),
                          _mm256_unpackhi_epi32(load(b, 16), load(b, 24))};
  words[0] = _mm256_unpacklo_epi64(low[0], low[1]);
  words[1] = _mm256_unpackhi_epi64(low[0], low[1]);
  words[2] = _mm256_unpacklo_epi64(high[0], high[1]);
  words[3] = _mm256_unpackhi_epi64(high[0], high[1]);
}

__m256i load_sums(const Lanes* c, size_t row) { return _mm256_set_m128i(load_row(c[1], row), load_row(c[0], row)); }

void store_sums(Lanes* d, size_t row, __m256i sums) {
  store_row(d[0], row, _mm256_castsi256_si128(sums));
  store_row(d[1], row, _mm256_extracti128_si256(sums, 1));
}

__m128i part_halves(__m128i words) {
  return _mm_shuffle_epi8(words, _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
}

// The first or second element of each word.
template <Element element>
__m256 widen(__m256i words, size_t which) {
  if (element == Element::TF32) return _mm256_castsi256_ps(_mm256_and_si256(words, _mm256_set1_epi32(~0x1fff)));
  if (element == Element::BF16) {
    return _mm256_castsi256_ps(which ? _mm256_and_si256(words, _mm256_set1_epi32(~0xffff))
                                     : _mm256_slli_epi32(words, 16));
  }
  const __m128i low = part_halves(_mm256_castsi256_si128(words));
  const __m128i high = part_halves(_mm256_extracti128_si256(words, 1));
  return _mm256_cvtph_ps(which ? _mm_unpackhi_epi64(low, high) : _mm_unpacklo_epi64(low, high));
}

// A register's elements, row after row.
template <Element element>
void widen_rows(const Lanes& reg, float* rows) {
  for (size_t row = 0; row < kRows; row += element == Element::TF32 ? 2 : 1) {
    if (element == Element::TF32) _mm256_store_ps(rows + 4 * row, widen<element>(load(reg, 4 * row), 0));
    if (element == Element::F16) _mm256_store_ps(rows + 8 * row, _mm256_cvtph_ps(load_row(reg, row)));
    if (element == Element::BF16) {
      _mm256_store_ps(rows + 8 * row,
                      _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(load_row(reg, row)), 16)));
    }
  }
}

template <Element element, size_t steps>
void multiply_floats(MmaShape shape, const Lanes* args, Lanes* results) {
  constexpr size_t kPerWord = element == Element::TF32 ? 1 : 2;
  constexpr size_t kDepth = 4 * kPerWord;  // of one register
  alignas(32) float a[2 * steps][kRows * kDepth];
  __m256 b[steps * kDepth];
  for (size_t reg = 0; reg < 2 * steps; ++reg) widen_rows<element>(args[reg], a[reg]);
  for (size_t step = 0; step < steps; ++step) {
    __m256i words[4];
    transpose(args[2 * steps + step], words);
    for (size_t k = 0; k < kDepth; ++k) b[step * kDepth + k] = widen<element>(words[k / kPerWord], k % kPerWord);
  }
  // Broadcasts are free from memory, and not from registers.
  asm("" : "+m"(a));

  const Lanes* c = args + 3 * steps;
  for (size_t band = 0; band < 2; ++band) {
    __m256 sums[kRows];
    for (size_t row = 0; row < kRows; ++row) {
      sums[row] = shape.c == Element::F32 ? _mm256_castsi256_ps(load_sums(c + 2 * band, row))
                                          : _mm256_cvtph_ps(part_halves(load_row(c[band], row)));
    }
    for (size_t k = 0; k < steps * kDepth; ++k) {
      const float* column = a[k / kDepth * 2 + band] + k % kDepth;
      for (size_t row = 0; row < kRows; ++row)
        sums[row] = _mm256_fmadd_ps(_mm256_broadcast_ss(column + row * kDepth), b[k], sums[row]);
    }
    for (size_t row = 0; row < kRows; ++row) {
      const __m256 nan = _mm256_castsi256_ps(_mm256_set1_epi32(INT32_MAX));
      const __m256 sum = _mm256_blendv_ps(sums[row], nan, _mm256_cmp_ps(sums[row], sums[row], _CMP_UNORD_Q));
      if (shape.d == Element::F32) {
        store_sums(results + 2 * band, row, _mm256_castps_si256(sum));
      } else {
        const __m128i halves = _mm256_cvtps_ph(sum, _MM_FROUND_TO_NEAREST_INT);
        store_row(results[band], row, _mm_unpacklo_epi16(halves, _mm_srli_si128(halves, 8)));
      }
    }
  }
}

// The even or the odd bytes, as 16-bit numbers.
__m256i widen_bytes(__m256i words, size_t which, Element element) {
  const __m256i top = which ? words : _mm256_slli_epi16(words, 8);
  return element == Element::S8 ? _mm256_srai_epi16(top, 8) : _mm256_srli_epi16(top, 8);
}

__m256i add_saturating(__m256i c, __m256i sum) {
  const __m256i total = _mm256_add_epi32(c, sum);
  const __m256i overflows =
      _mm256_srai_epi32(_mm256_and_si256(_mm256_xor_si256(total, c), _mm256_xor_si256(total, sum)), 31);
  return _mm256_blendv_epi8(total, _mm256_xor_si256(_mm256_srai_epi32(c, 31), _mm256_set1_epi32(INT32_MAX)), overflows);
}

template <size_t bands, size_t steps>
void multiply_bytes(MmaShape shape, const Lanes* args, Lanes* results) {
  alignas(32) int32_t a[bands * steps][2][kWarpSize];
  __m256i b[4 * steps][2];
  for (size_t which = 0; which < 2; ++which) {
    for (size_t at = 0; at < bands * steps * kWarpSize; at += 8) {
      _mm256_store_si256(reinterpret_cast<__m256i*>(&a[at / kWarpSize][which][at % kWarpSize]),
                         widen_bytes(load(args[at / kWarpSize], at % kWarpSize), which, shape.a));
    }
  }
  for (size_t step = 0; step < steps; ++step) {
    __m256i words[4];
    transpose(args[bands * steps + step], words);
    for (size_t i = 0; i < 8; ++i) b[4 * step + i / 2][i % 2] = widen_bytes(words[i / 2], i % 2, shape.b);
  }
  asm("" : "+m"(a));

  const auto product = [&](size_t band, size_t row) {
    __m256i sum = _mm256_setzero_si256();
    for (size_t i = 0; i < 8 * steps; ++i) {
      const int32_t pair = a[i / 8 * bands + band][i % 2][row * 4 + i / 2 % 4];
      sum = _mm256_add_epi32(sum, _mm256_madd_epi16(_mm256_set1_epi32(pair), b[i / 2][i % 2]));
    }
    return sum;
  };
  // Two rows at a time, since the caller's loads would stall on stores of half a vector.
#pragma GCC unroll 4
  for (size_t pair = 0; pair < bands * kRows / 2; ++pair) {
    const size_t band = 2 * pair / kRows;
    const size_t row = 2 * pair % kRows;
    const __m256i rows[] = {product(band, row), product(band, row + 1)};
    const __m256i sums[] = {_mm256_permute2x128_si256(rows[0], rows[1], 0x20),
                            _mm256_permute2x128_si256(rows[0], rows[1], 0x31)};
    for (size_t i = 0; i < 2; ++i) {
      const __m256i c = load(args[(bands + 1) * steps + 2 * band + i], 4 * row);
      _mm256_store_si256(reinterpret_cast<__m256i*>(results[2 * band + i].b32 + 4 * row),
                         shape.saturates ? add_saturating(c, sums[i]) : _mm256_add_epi32(c, sums[i]));
    }
  }
}

}  // namespace

bool mma_by_rows(MmaShape shape, const Lanes* args, Lanes* results) {
  void (*multiply)(MmaShape, const Lanes*, Lanes*) = nullptr;
  if (shape.sparse) return false;
  if (shape.a == Element::S8 || shape.a == Element::U8) {
    multiply = shape.m == 8 ? multiply_bytes<1, 1> : shape.k == 16 ? multiply_bytes<2, 1> : multiply_bytes<2, 2>;
  } else if (shape.m == 8 || shape.saturates) {
    return false;
  } else if (shape.a == Element::F16) {
    multiply = shape.k == 8 ? multiply_floats<Element::F16, 1> : multiply_floats<Element::F16, 2>;
  } else if (shape.a == Element::BF16) {
    multiply = shape.k == 8 ? multiply_floats<Element::BF16, 1> : multiply_floats<Element::BF16, 2>;
  } else if (shape.a == Element::TF32) {
    multiply = shape.k == 4 ? multiply_floats<Element::TF32, 1> : multiply_floats<Element::TF32, 2>;
  }
  if (multiply) multiply(shape, args, results);
  return multiply;
}

}  // namespace softwarp::exec
