// A vector holds one row of B, C or D, with its columns in the order 0 2 4 6 1 3 5 7, which costs the fewest shuffles.
// This file is compiled for AVX2, so it calls nothing inline that other files share.
#include "exec/routines/mma_rows.hpp"

#include <immintrin.h>

namespace softwarp::exec {
namespace {

using ir::Element;
using ir::MmaShape;

constexpr size_t kRows = 8;  // in a band of A, C or D

// Unpacked registers fill all of their Lanes, which have room for 64 words.
__m256i load(const Lanes& reg, size_t word) {
  return _mm256_load_si256(reinterpret_cast<const __m256i*>(&reg) + word / 8);
}
void store(Lanes& reg, size_t word, __m256i words) {
  _mm256_store_si256(reinterpret_cast<__m256i*>(&reg) + word / 8, words);
}
__m128i load_row(const Lanes& reg, size_t row) { return _mm_load_si128(reinterpret_cast<const __m128i*>(&reg) + row); }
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

// Leaves each register's elements as floats, row after row. It starts at the end, so as to work in place.
template <Element element, size_t count>
void unpack_rows(const Lanes* registers, Lanes* unpacked) {
  for (size_t reg = 0; reg < count; ++reg) {
    for (size_t at = element == Element::TF32 ? kRows / 2 : kRows; at--;) {
      const __m128i halves = load_row(registers[reg], at);
      store(unpacked[reg], 8 * at,
            element == Element::TF32  ? _mm256_castps_si256(widen<element>(load(registers[reg], 8 * at), 0))
            : element == Element::F16 ? _mm256_castps_si256(_mm256_cvtph_ps(halves))
                                      : _mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16));
    }
  }
}

template <Element element>
constexpr size_t kPerWord = element == Element::TF32 ? 1 : 2;

// Leaves a vector of floats for each row.
template <Element element, size_t count>
void unpack_columns(const Lanes* registers, Lanes* unpacked) {
  for (size_t reg = 0; reg < count; ++reg) {
    __m256i words[4];
    transpose(registers[reg], words);
    for (size_t k = 0; k < 4 * kPerWord<element>; ++k) {
      store(unpacked[reg], 8 * k,
            _mm256_castps_si256(widen<element>(words[k / kPerWord<element>], k % kPerWord<element>)));
    }
  }
}

// `depth` is that of one register.
template <size_t depth, size_t steps>
void multiply_floats(MmaShape shape, const Lanes* a, const Lanes* b, const Lanes* c, Lanes* results) {
  for (size_t band = 0; band < 2; ++band) {
    __m256 sums[kRows];
    for (size_t row = 0; row < kRows; ++row) {
      sums[row] = shape.c == Element::F32 ? _mm256_castsi256_ps(load_sums(c + 2 * band, row))
                                          : _mm256_cvtph_ps(part_halves(load_row(c[band], row)));
    }
    for (size_t k = 0; k < steps * depth; ++k) {
      const auto* column = reinterpret_cast<const float*>(&a[k / depth * 2 + band]) + k % depth;
      const __m256 factors = _mm256_castsi256_ps(load(b[k / depth], k % depth * 8));
      for (size_t row = 0; row < kRows; ++row)
        sums[row] = _mm256_fmadd_ps(_mm256_broadcast_ss(column + row * depth), factors, sums[row]);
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

// Quantised weights are mostly small. If all of A lies from -31 to 32, then eight products with signed bytes fit in 16
// bits, and vpmaddubsw does twice the work of vpmaddwd. It needs A unsigned: hence a bias, whose share B's unpacking
// works out.
constexpr char kBias = 31;

// Leaves a small A as biased bytes, and any other as each register's even bytes and then its odd ones, widened. So that
// the two can be told apart, the first register of a small one is followed by a word that widening cannot make.
constexpr uint32_t kSmallMark = 0x7fff7fff;

template <Element element, bool may_be_small, size_t count>
void unpack_byte_rows(const Lanes* registers, Lanes* unpacked) {
  const auto biased = [&](size_t at) {
    return _mm256_add_epi8(load(registers[at / kWarpSize], at % kWarpSize), _mm256_set1_epi8(kBias));
  };
  __m256i seen = _mm256_setzero_si256();
  for (size_t at = 0; at < count * kWarpSize; at += 8) seen = _mm256_or_si256(seen, biased(at));
  if (may_be_small && _mm256_testz_si256(seen, _mm256_set1_epi8(char(0xc0)))) {
    for (size_t at = 0; at < count * kWarpSize; at += 8) store(unpacked[at / kWarpSize], at % kWarpSize, biased(at));
    return store(unpacked[0], kWarpSize, _mm256_set1_epi32(kSmallMark));
  }
  for (size_t at = 0; at < count * kWarpSize; at += 8) {
    const __m256i words = load(registers[at / kWarpSize], at % kWarpSize);
    for (size_t which = 0; which < 2; ++which)
      store(unpacked[at / kWarpSize], which * kWarpSize + at % kWarpSize, widen_bytes(words, which, element));
  }
}

// Leaves a vector for each word of the columns, and a fifth with the 16-bit sums that undo a small A's bias.
template <size_t count>
void unpack_byte_columns(const Lanes* registers, Lanes* unpacked) {
  for (size_t reg = 0; reg < count; ++reg) {
    __m256i words[4];
    transpose(registers[reg], words);
    __m256i undoing = _mm256_setzero_si256();
    for (size_t i = 0; i < 4; ++i) {
      store(unpacked[reg], 8 * i, words[i]);
      undoing = _mm256_sub_epi16(undoing, _mm256_maddubs_epi16(_mm256_set1_epi8(kBias), words[i]));
    }
    store(unpacked[reg], kWarpSize, undoing);
  }
}

// Here a vector holds two rows, and either the even or the odd columns, just as D's registers do.
void add_small_product(const Lanes& a, const Lanes& b, const Lanes* c, Lanes* d) {
  __m256i columns[5][2];
  for (size_t i = 0; i < 10; ++i) columns[i / 2][i % 2] = _mm256_broadcastsi128_si256(load_row(b, i));
  for (size_t at = 0; at < kWarpSize; at += 8) {
    const __m256i rows = load(a, at);
    __m256i sums[] = {columns[4][0], columns[4][1]};
    const auto add = [&](size_t word, __m256i factors) {
      for (size_t i = 0; i < 2; ++i)
        sums[i] = _mm256_add_epi16(sums[i], _mm256_maddubs_epi16(factors, columns[word][i]));
    };
    add(0, _mm256_shuffle_epi32(rows, 0x00));
    add(1, _mm256_shuffle_epi32(rows, 0x55));
    add(2, _mm256_shuffle_epi32(rows, 0xaa));
    add(3, _mm256_shuffle_epi32(rows, 0xff));
    for (size_t i = 0; i < 2; ++i)
      store(d[i], at, _mm256_add_epi32(load(c[i], at), _mm256_madd_epi16(sums[i], _mm256_set1_epi16(1))));
  }
}

template <size_t bands, size_t steps>
[[gnu::noinline]] void multiply_any_bytes(MmaShape shape, const Lanes* a, const Lanes* b, const Lanes* c, Lanes* d) {
  __m256i columns[8 * steps];
  for (size_t i = 0; i < 8 * steps; ++i) columns[i] = widen_bytes(load(b[i / 8], i / 2 % 4 * 8), i % 2, shape.b);
  const auto product = [&](size_t band, size_t row) {
    __m256i sum = _mm256_setzero_si256();
    for (size_t i = 0; i < 8 * steps; ++i) {
      const auto* pairs = reinterpret_cast<const float*>(&a[i / 8 * bands + band]) + i % 2 * kWarpSize;
      const __m256i pair = _mm256_castps_si256(_mm256_broadcast_ss(pairs + row * 4 + i / 2 % 4));
      sum = _mm256_add_epi32(sum, _mm256_madd_epi16(pair, columns[i]));
    }
    return sum;
  };
  // Two rows at a time, since the caller's loads would stall on stores of half a vector.
  for (size_t band = 0; band < bands; ++band) {
    for (size_t row = 0; row < kRows; row += 2) {
      const __m256i rows[] = {product(band, row), product(band, row + 1)};
      const __m256i sums[] = {_mm256_permute2x128_si256(rows[0], rows[1], 0x20),
                              _mm256_permute2x128_si256(rows[0], rows[1], 0x31)};
      for (size_t i = 0; i < 2; ++i) {
        const __m256i start = load(c[2 * band + i], 4 * row);
        store(d[2 * band + i], 4 * row,
              shape.saturates ? add_saturating(start, sums[i]) : _mm256_add_epi32(start, sums[i]));
      }
    }
  }
}

template <size_t bands, size_t steps>
void multiply_bytes(MmaShape shape, const Lanes* a, const Lanes* b, const Lanes* c, Lanes* d) {
  if (_mm256_cvtsi256_si32(load(a[0], kWarpSize)) != kSmallMark)
    return multiply_any_bytes<bands, steps>(shape, a, b, c, d);
  for (size_t step = 0; step < steps; ++step) {
    for (size_t band = 0; band < bands; ++band)
      add_small_product(a[step * bands + band], b[step], (step ? d : c) + 2 * band, d + 2 * band);
  }
}

template <size_t bands, size_t steps>
MmaSteps byte_steps(MmaShape shape) {
  constexpr size_t kCount = bands * steps;
  const bool may_be_small = shape.b == Element::S8 && !shape.saturates;
  return {shape.a == Element::U8 ? unpack_byte_rows<Element::U8, false, kCount>
          : may_be_small         ? unpack_byte_rows<Element::S8, true, kCount>
                                 : unpack_byte_rows<Element::S8, false, kCount>,
          unpack_byte_columns<steps>, multiply_bytes<bands, steps>};
}

template <Element element>
MmaSteps float_steps(MmaShape shape) {
  constexpr size_t kDepth = 4 * kPerWord<element>;
  if (shape.k == kDepth) return {unpack_rows<element, 2>, unpack_columns<element, 1>, multiply_floats<kDepth, 1>};
  return {unpack_rows<element, 4>, unpack_columns<element, 2>, multiply_floats<kDepth, 2>};
}

}  // namespace

MmaSteps mma_steps(MmaShape shape) {
  if (shape.sparse) return {};
  if (shape.a == Element::S8 || shape.a == Element::U8)
    return shape.m == 8 ? byte_steps<1, 1>(shape) : shape.k == 16 ? byte_steps<2, 1>(shape) : byte_steps<2, 2>(shape);
  if (shape.m == 8 || shape.saturates) return {};
  if (shape.a == Element::F16) return float_steps<Element::F16>(shape);
  if (shape.a == Element::BF16) return float_steps<Element::BF16>(shape);
  return shape.a == Element::TF32 ? float_steps<Element::TF32>(shape) : MmaSteps{};
}

}  // namespace softwarp::exec
