#include "exec/tensor/panel.hpp"

#include <array>
#include <cmath>
#include <cstring>

#include "support/host/vectors.hpp"
#include "support/micro_float.hpp"

namespace softwarp::exec {
namespace {

using namespace host;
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

// With a spare exponent bit, e4m3 is an f16 that is too small by 2^8. Its one NaN needs the rest of the exponent set.
[[SOFTWARP_VECTORS]] Floats widen_e4m3(Octet bytes) {
  const Halves halves = extend_signed(bytes) << 7 & 0xbf80;
  const auto is_nan = Halves((halves & 0x3f80) == 0x3f80);
  return widen(halves | is_nan) * 0x1p8F;
}

template <Encoding encoding>
[[SOFTWARP_VECTORS]] Floats decode_eight(const uint8_t* codes) {
  switch (encoding) {
    case Encoding::F16: return widen(load<Halves>(codes));
    case Encoding::BF16: return Floats(extend(load<Halves>(codes)) << 16);
    case Encoding::E4M3: return widen_e4m3(load<Octet>(codes));
    case Encoding::E5M2: return widen(extend(load<Octet>(codes)) << 8);
    case Encoding::S8: return __builtin_convertvector(extend_signed(extend_signed(load<Octet>(codes))), Floats);
    case Encoding::U8: return __builtin_convertvector(extend_signed(extend(load<Octet>(codes))), Floats);
    default: return Floats(load<Words>(codes) & ~0x1fffU);
  }
}

template <Encoding encoding>
[[SOFTWARP_VECTORS]] void decode_vectors(const uint8_t* codes, size_t count, float* values) {
  for (size_t i = 0; i < count; i += 8)
    store(values + i, decode_eight<encoding>(codes + i / 8 * ir::encoded_bits(encoding)));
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
[[SOFTWARP_VECTORS]] void transpose(const float* from, size_t depth, float* to, size_t pitch) {
  for (size_t k = 0; k < depth; k += 4) {
    Words rows[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i)
      rows[i] = join(load<Quad>(from + i * depth + k), load<Quad>(from + (i + 4) * depth + k));
    transpose_quads(rows);
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) store(to + (k + i) * pitch, rows[i]);
  }
}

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
