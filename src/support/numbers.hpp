#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace softwarp {

// The number that is the whole of `text`, whatever the locale. `how` is an integer's base.
template <typename Number, typename... How>
std::optional<Number> parse_number(std::string_view text, How... how) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, how...);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

}  // namespace softwarp
