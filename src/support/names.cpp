#include "support/names.hpp"

#include <fnmatch.h>

#include <string_view>

namespace softwarp {
namespace {

std::string without_signature(std::string_view name) {
  if (name.starts_with("void ")) name.remove_prefix(5);
  for (int depth = 0; !name.empty() && (depth > 0 || name.back() == ')'); name.remove_suffix(1)) {
    depth += (name.back() == ')') - (name.back() == '(');
  }
  return std::string(name);
}

}  // namespace

bool matches_kernel(const std::string& pattern, const std::string& symbol) {
  const auto matches = [&](const std::string& name) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; };
  const std::string full = demangle(symbol);
  return matches(symbol) || matches(full) || matches(without_signature(full));
}

}  // namespace softwarp
