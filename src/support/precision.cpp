#include "support/precision.hpp"

#include "support/numbers.hpp"

namespace softwarp {

std::optional<Precision> parse_precision(std::string_view name) {
  if (name == "bf16") name = "e8m7";
  if (name == "fp16") name = "e5m10";
  if (name == "tf32") name = "e8m10";
  if (name == "fp32") name = "e8m23";
  const size_t split = name.find('m');
  if (!name.starts_with('e') || split == std::string_view::npos) return std::nullopt;
  const int exponent_bits = parse_number<int>(name.substr(1, split - 1)).value_or(0);
  const int fraction_bits = parse_number<int>(name.substr(split + 1)).value_or(0);
  if (exponent_bits < 2 || exponent_bits > 8 || fraction_bits < 1 || fraction_bits > 23) return std::nullopt;
  const int bias = (1 << (exponent_bits - 1)) - 1;
  return Precision{fraction_bits + 1, 2 - bias - fraction_bits, bias + 1};
}

}  // namespace softwarp
