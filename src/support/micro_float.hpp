// The floats of four and six bits, in which every code is a number.
#pragma once

#include "support/small_float.hpp"

namespace softwarp {

struct MicroFloat {
  unsigned exponent_bits;
  unsigned fraction_bits;

  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr uint32_t sign() const { return 1U << (exponent_bits + fraction_bits); }
  constexpr uint32_t largest() const { return sign() - 1; }
  // A code's fields, moved into those of an f16, make a number that is too small by this much.
  constexpr float half_scale() const { return float(1 << (kHalf.bias() - bias())); }

  // Bits above the sign are ignored.
  constexpr float decode(uint32_t bits) const {
    const float size = kHalf.decode((bits & largest()) << (kHalf.fraction_bits - fraction_bits)) * half_scale();
    return bits & sign() ? -size : size;
  }
};

constexpr MicroFloat kE2M1{2, 1};
constexpr MicroFloat kE2M3{2, 3};
constexpr MicroFloat kE3M2{3, 2};

}  // namespace softwarp
