#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace softwarp::cli {

std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string replaced(std::string_view text, char old, std::string_view replacement);

// Decimal or 0x hexadecimal. Throws InvalidInput, naming `what`, unless it is within the bounds.
uint64_t parse_count(std::string_view text, std::string_view what, uint64_t least, uint64_t most);

}  // namespace softwarp::cli
