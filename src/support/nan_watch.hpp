#pragma once

#include <cstdlib>
#include <string_view>

namespace softwarp {

constexpr const char* kNanVariable = "SOFTWARP_NAN";

// Whether kernels that are lowered for observers remark on each instruction that makes a NaN or an infinity.
inline bool watches_nan() {
  static const char* const value = std::getenv(kNanVariable);
  static const bool is_on = value && value == std::string_view("1");
  return is_on;
}

}  // namespace softwarp
