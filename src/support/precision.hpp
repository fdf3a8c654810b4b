#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace softwarp {

// The format of .vf32 arithmetic, in MPFR's convention. These defaults describe binary32.
struct Precision {
  int32_t significand = 24;
  int32_t exponent_min = -148;
  int32_t exponent_max = 128;

  bool operator==(const Precision&) const = default;
};

// bf16, fp16, tf32, fp32, or eXmY: a format like IEEE's with X bits of exponent and Y of fraction.
std::optional<Precision> parse_precision(std::string_view name);

}  // namespace softwarp
