#include "ptx/debug_strings.hpp"

#include <algorithm>
#include <charconv>

namespace softwarp::ptx {

std::string unescape(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = text.substr(i + 1, 3);
    unsigned char byte = 0;
    if (text[i] != '\\' || rest.empty()) {
      plain += text[i];
    } else if (rest[0] == '\\' || rest[0] == '"') {
      plain += text[++i];
    } else if (rest.size() == 3 && std::from_chars(rest.begin(), rest.end(), byte, 8).ptr == rest.end()) {
      plain += char(byte);
      i += 3;
    } else {
      plain += '\\';
    }
  }
  return plain;
}

DebugStrings::DebugStrings(std::string_view section) {
  constexpr std::string_view kSeparators = " \t\r\n,{}";
  for (size_t start = section.find_first_not_of(kSeparators); start < section.size();) {
    const bool is_comment = section.substr(start, 2) == "//";
    const size_t end = std::min(section.find_first_of(is_comment ? "\n" : kSeparators, start), section.size());
    const std::string_view word = section.substr(start, end - start);
    if (unsigned char byte = 0; std::from_chars(word.begin(), word.end(), byte).ptr == word.end()) {
      bytes_ += char(byte);
    } else if (word.ends_with(':')) {
      labels_[word.substr(0, word.size() - 1)] = bytes_.size();
    }
    start = section.find_first_not_of(kSeparators, end);
  }
}

std::string_view DebugStrings::at(std::string_view label, size_t offset) const {
  const auto found = labels_.find(label);
  if (found == labels_.end() || found->second + offset >= bytes_.size()) return {};
  return bytes_.c_str() + found->second + offset;
}

}  // namespace softwarp::ptx
