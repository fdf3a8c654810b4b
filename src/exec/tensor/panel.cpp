#include "exec/tensor/panel.hpp"

#include <immintrin.h>

#include <array>
#include <cmath>
#include <cstring>

#include "support/micro_float.hpp"

namespace softwarp::exec {
namespace {

using ir::Encoding;
using ByteTable = std::array<float, 256>;

template <typename Decode>
constexpr ByteTable tabulate(Decode decode) {
  ByteTable table{};
  for (uint32_t code = 0; code < table.size(); ++code) table[code] = decode(code);
  return table;
}

constexpr float decode_power(uint32_t code) {
  if (code == 0xff) return NAN;
  return code == 0 ? 0x1p-127F : std::bit_cast<float>(code << 23);
}

const ByteTable& table_of(Encoding encoding) {
  static constexpr ByteTable kOfE4M3 = tabulate([](uint32_t code) { return kE4M3.decode(code); });
  static constexpr ByteTable kOfUE4M3 = tabulate([](uint32_t code) { return kE4M3.decode(code & 0x7f); });
  static constexpr ByteTable kOfE5M2 = tabulate([](uint32_t code) { return kE5M2.decode(code); });
  static constexpr ByteTable kOfE2M3 = tabulate([](uint32_t code) { return kE2M3.decode(code); });
  static constexpr ByteTable kOfE3M2 = tabulate([](uint32_t code) { return kE3M2.decode(code); });
  static constexpr ByteTable kOfMiddleE2M1 = tabulate([](uint32_t code) { return kE2M1.decode(code >> 2); });
  static constexpr ByteTable kOfE2M1 = tabulate([](uint32_t code) { return kE2M1.decode(code); });
  static constexpr ByteTable kOfUE8M0 = tabulate(decode_power);
  switch (encoding) {
    case Encoding::E4M3: return kOfE4M3;
    case Encoding::UE4M3: return kOfUE4M3;
    case Encoding::E5M2: return kOfE5M2;
    case Encoding::E2M3:
    case Encoding::PaddedE2M3: return kOfE2M3;
    case Encoding::E3M2:
    case Encoding::PaddedE3M2: return kOfE3M2;
    case Encoding::E2M1: return kOfMiddleE2M1;
    case Encoding::UE8M0: return kOfUE8M0;
    default: return kOfE2M1;
  }
}

#define SOFTWARP_VECTORS [[gnu::target("avx2,f16c")]]

SOFTWARP_VECTORS __m128i load_bytes(const uint8_t* codes) {
  return _mm_loadl_epi64(reinterpret_cast<const __m128i*>(codes));
}
SOFTWARP_VECTORS __m128i load_halves(const uint8_t* codes) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(codes));
}

// With a spare exponent bit, e4m3 is an f16 that is too small by 2^8. Its one NaN needs the rest of the exponent set.
SOFTWARP_VECTORS __m256 widen_e4m3(__m128i bytes) {
  const __m128i halves = _mm_and_si128(_mm_slli_epi16(_mm_cvtepi8_epi16(bytes), 7), _mm_set1_epi16(short(0xbf80)));
  const __m128i is_nan = _mm_cmpeq_epi16(_mm_and_si128(halves, _mm_set1_epi16(0x3f80)), _mm_set1_epi16(0x3f80));
  return _mm256_mul_ps(_mm256_cvtph_ps(_mm_or_si128(halves, is_nan)), _mm256_set1_ps(0x1p8F));
}

template <Encoding encoding>
SOFTWARP_VECTORS __m256 decode_eight(const uint8_t* codes) {
  switch (encoding) {
    case Encoding::F16: return _mm256_cvtph_ps(load_halves(codes));
    case Encoding::BF16: return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(load_halves(codes)), 16));
    case Encoding::E4M3: return widen_e4m3(load_bytes(codes));
    case Encoding::E5M2: return _mm256_cvtph_ps(_mm_slli_epi16(_mm_cvtepu8_epi16(load_bytes(codes)), 8));
    case Encoding::S8: return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(load_bytes(codes)));
    case Encoding::U8: return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(load_bytes(codes)));
    default:
      return _mm256_and_ps(_mm256_loadu_ps(reinterpret_cast<const float*>(codes)),
                           _mm256_castsi256_ps(_mm256_set1_epi32(~0x1fff)));
  }
}

template <Encoding encoding>
SOFTWARP_VECTORS void decode_vectors(const uint8_t* codes, size_t count, float* values) {
  for (size_t i = 0; i < count; i += 8)
    _mm256_storeu_ps(values + i, decode_eight<encoding>(codes + i / 8 * ir::encoded_bits(encoding)));
}

void look_up(Encoding encoding, const uint8_t* codes, size_t count, float* values) {
  const ByteTable& table = table_of(encoding);
  for (size_t i = 0; i < count; ++i) values[i] = table[codes[i]];
}

// 16 elements of 4 or 6 bits start every `step` bytes.
void look_up_narrow(Encoding encoding, unsigned bits, size_t step, const uint8_t* codes, size_t count, float* values) {
  for (size_t i = 0; i < count; i += 16, codes += step) {
    uint8_t bytes[16];
    widen_to_bytes(codes, bits, bytes);
    look_up(encoding, bytes, 16, values + i);
  }
}

void decode(Encoding encoding, const void* start, size_t count, float* values) {
  const auto* codes = static_cast<const uint8_t*>(start);
  switch (encoding) {
    case Encoding::F16: return decode_vectors<Encoding::F16>(codes, count, values);
    case Encoding::BF16: return decode_vectors<Encoding::BF16>(codes, count, values);
    case Encoding::TF32: return decode_vectors<Encoding::TF32>(codes, count, values);
    case Encoding::E4M3: return decode_vectors<Encoding::E4M3>(codes, count, values);
    case Encoding::E5M2: return decode_vectors<Encoding::E5M2>(codes, count, values);
    case Encoding::S8: return decode_vectors<Encoding::S8>(codes, count, values);
    case Encoding::U8: return decode_vectors<Encoding::U8>(codes, count, values);
    case Encoding::PaddedE2M3:
    case Encoding::PaddedE3M2: return look_up_narrow(encoding, 6, 16, codes, count, values);
    case Encoding::PaddedE2M1: return look_up_narrow(encoding, 4, 16, codes, count, values);
    case Encoding::PackedE2M1: return look_up_narrow(encoding, 4, 8, codes, count, values);
    case Encoding::B1:
      for (size_t i = 0; i < count; ++i) values[i] = float(codes[i / 8] >> i % 8 & 1);
      return;
    default: return look_up(encoding, codes, count, values);
  }
}

// From 8 lines of `depth` to `depth` lines of 8.
SOFTWARP_VECTORS void transpose(const float* from, size_t depth, float* to, size_t pitch) {
  for (size_t k = 0; k < depth; k += 4) {
    const __m256 rows[] = {_mm256_loadu2_m128(from + 4 * depth + k, from + k),
                           _mm256_loadu2_m128(from + 5 * depth + k, from + depth + k),
                           _mm256_loadu2_m128(from + 6 * depth + k, from + 2 * depth + k),
                           _mm256_loadu2_m128(from + 7 * depth + k, from + 3 * depth + k)};
    const __m256 low[] = {_mm256_shuffle_ps(rows[0], rows[1], 0x44), _mm256_shuffle_ps(rows[2], rows[3], 0x44)};
    const __m256 high[] = {_mm256_shuffle_ps(rows[0], rows[1], 0xee), _mm256_shuffle_ps(rows[2], rows[3], 0xee)};
    _mm256_storeu_ps(to + k * pitch, _mm256_shuffle_ps(low[0], low[1], 0x88));
    _mm256_storeu_ps(to + (k + 1) * pitch, _mm256_shuffle_ps(low[0], low[1], 0xdd));
    _mm256_storeu_ps(to + (k + 2) * pitch, _mm256_shuffle_ps(high[0], high[1], 0x88));
    _mm256_storeu_ps(to + (k + 3) * pitch, _mm256_shuffle_ps(high[0], high[1], 0xdd));
  }
}

#undef SOFTWARP_VECTORS

}  // namespace

void Panel::reshape(unsigned width, unsigned depth) {
  width_ = width;
  depth_ = depth;
  // An odd number of cache lines, so that a column's elements do not compete for a few sets of the cache.
  pitch_ = size_t{(width + 15) / 16 | 1} * 16;
  values_.reserve(pitch_ * depth);
}

void Panel::set_strip(unsigned i, Encoding encoding, const void* codes) {
  alignas(32) float lines[kStripWidth * kMaxDepth];
  decode(encoding, codes, size_t{kStripWidth} * depth_, lines);
  transpose(lines, depth_, &at(0, i), pitch_);
}

void Panel::set_lines(unsigned k, unsigned i, unsigned count, Encoding encoding, const void* codes) {
  const size_t line_bytes = count * ir::encoded_bits(encoding) / 8;
  for (unsigned line = 0; line < kStripWidth; ++line)
    decode(encoding, static_cast<const uint8_t*>(codes) + line * line_bytes, count, &at(k + line, i));
}

void Panel::negate() {
  for (unsigned k = 0; k < depth_; ++k) {
    for (unsigned i = 0; i < width_; ++i) at(k, i) = -at(k, i);
  }
}

Panels& scratch_panels() {
  thread_local Panels panels;
  return panels;
}

float decode_byte(Encoding encoding, uint8_t code) { return table_of(encoding)[code]; }

void widen_to_bytes(const void* packed, unsigned bits, uint8_t* bytes) {
  for (size_t half = 0; half < 2; ++half) {
    uint64_t eight = 0;
    std::memcpy(&eight, static_cast<const uint8_t*>(packed) + half * bits, bits);
    for (unsigned i = 0; i < 8; ++i) bytes[8 * half + i] = eight >> i * bits & ((1U << bits) - 1);
  }
}

}  // namespace softwarp::exec
