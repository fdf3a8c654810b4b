#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

namespace softwarp::ptx {

// The text of a string, in which compilers write the bytes outside ASCII as octal escapes.
std::string unescape(std::string_view text);

// The strings of a section .debug_str, which lists their bytes as numbers.
class DebugStrings {
 public:
  explicit DebugStrings(std::string_view section);

  // The string at an offset from a label, or from the section's name. Empty if there is none.
  std::string_view at(std::string_view label, size_t offset) const;

 private:
  std::string bytes_;
  std::unordered_map<std::string_view, size_t> labels_{{".debug_str", 0}};
};

}  // namespace softwarp::ptx
