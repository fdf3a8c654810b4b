// Binary floating-point formats no wider than binary32, and conversions from and to their bits.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace softwarp {

enum class Rounding : uint8_t { Nearest, Zero, Down, Up };

struct SmallFloat {
  unsigned exponent_bits;
  unsigned fraction_bits;
  bool has_infinity = true;  // without, the top exponent holds numbers too, and only all ones is NaN

  constexpr bool operator==(const SmallFloat&) const = default;

  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr uint32_t sign() const { return 1U << (exponent_bits + fraction_bits); }
  constexpr uint32_t nan() const { return sign() - 1; }  // the one that a GPU makes
  constexpr uint32_t least_normal() const { return 1U << fraction_bits; }
  constexpr uint32_t one() const { return uint32_t(bias()) << fraction_bits; }
  constexpr uint32_t largest() const { return has_infinity ? sign() - least_normal() - 1 : sign() - 2; }
  constexpr uint32_t infinity() const { return largest() + 1; }  // NaN, in a format that has none

  // Exact. Bits above the sign are ignored.
  constexpr float decode(uint32_t bits) const {
    const uint32_t magnitude = bits & nan();
    const uint32_t aligned = magnitude << (23 - fraction_bits);
    uint32_t result = aligned + (uint32_t(127 - bias()) << 23);
    if (magnitude > largest()) {
      result = aligned | 0x7f800000;
    } else if (magnitude < least_normal() && exponent_bits < 8) {
      const auto unit = std::bit_cast<float>(uint32_t(128 - bias() - int(fraction_bits)) << 23);
      result = std::bit_cast<uint32_t>(float(magnitude) * unit);
    }
    return std::bit_cast<float>(result | (bits & sign() ? 0x80000000 : 0));
  }

  // Rounds once, whatever the processor's mode. With `saturate`, infinities and overflows give the largest number.
  constexpr uint32_t encode(double value, Rounding rounding = Rounding::Nearest, bool saturate = false) const {
    const auto bits = std::bit_cast<uint64_t>(value);
    const bool negative = bits >> 63;
    const uint32_t sign_bit = negative ? sign() : 0;
    const int field = int(bits >> 52 & 0x7ff);
    const uint64_t fraction = bits << 12 >> 12;
    if (field == 0x7ff) return fraction ? nan() : sign_bit | (saturate ? largest() : infinity());

    const int exponent = field - 1023 + bias();
    const uint64_t significand = fraction | uint64_t{field != 0} << 52;
    const int dropped = std::min(52 - int(fraction_bits) + std::max(1 - exponent, 0), 63);
    const uint64_t kept = significand >> dropped;
    const uint64_t below_one = (uint64_t{1} << dropped) - 1;
    const bool nearest = rounding == Rounding::Nearest;
    const bool outward = rounding == (negative ? Rounding::Down : Rounding::Up);
    const uint64_t push = nearest ? below_one / 2 + (kept & 1) : outward ? below_one : 0;
    const uint64_t magnitude =
        (uint64_t(std::max(exponent - 1, 0)) << fraction_bits) + ((significand + push) >> dropped);
    return sign_bit |
           uint32_t(std::min<uint64_t>(magnitude, !saturate && (nearest || outward) ? infinity() : largest()));
  }
};

constexpr SmallFloat kBinary32{8, 23};
constexpr SmallFloat kTensorFloat{8, 10};  // registers hold it shifted left by 13
constexpr SmallFloat kHalf{5, 10};
constexpr SmallFloat kBrain{8, 7};
constexpr SmallFloat kE5M2{5, 2};
constexpr SmallFloat kE4M3{4, 3, false};

}  // namespace softwarp
