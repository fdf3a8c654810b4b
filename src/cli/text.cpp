#include "cli/text.hpp"

#include "support/error.hpp"
#include "support/numbers.hpp"

namespace softwarp::cli {

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) text.append(&part == parts.data() ? "" : separator).append(part);
  return text;
}

std::string replaced(std::string_view text, char old, std::string_view replacement) {
  const std::vector<std::string_view> parts = split(text, old);
  return join({parts.begin(), parts.end()}, replacement);
}

uint64_t parse_count(std::string_view text, std::string_view what, uint64_t least, uint64_t most) {
  const auto value = text.starts_with("0x") ? parse_number<uint64_t>(text.substr(2), 16) : parse_number<uint64_t>(text);
  if (!value || *value < least || *value > most) {
    fail(Failure::InvalidInput, "{} is '{}', but must be a whole number from {} to {}", what, text, least, most);
  }
  return *value;
}

}  // namespace softwarp::cli
