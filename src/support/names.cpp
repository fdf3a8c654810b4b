#include "support/names.hpp"

#include <fnmatch.h>

#include <algorithm>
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

// Numba puts a hundred characters of options in tags.
std::string without_tags(std::string name) {
  for (size_t at = 0; (at = name.find("[abi:", at)) != std::string::npos;) {
    name.erase(at, std::min(name.find(']', at), name.size()) - at + 1);
  }
  return name;
}

// Puts `filler` for each list of template arguments that lies in `kept` others.
std::string collapse(std::string_view name, int kept, std::string_view filler) {
  std::string text;
  int depth = 0;
  for (const char c : name) {
    if (c == '<' && depth++ == kept) text += filler;
    if (depth <= kept) text += c;
    if (c == '>' && depth > 0) --depth;
  }
  return text;
}

}  // namespace

std::string short_name(const std::string& symbol) {
  constexpr size_t kLongest = 110;
  constexpr int kDeepest = 3;
  std::string full = without_tags(demangle(symbol));
  if (full.size() <= kLongest) return full;
  const std::string name = without_signature(full);
  std::string text = name;
  for (int kept = kDeepest; kept >= 0 && text.size() > kLongest; --kept) text = collapse(name, kept, "<...>");
  return text;
}

std::string base_name(const std::string& symbol) {
  return collapse(without_signature(without_tags(demangle(symbol))), 0, "");
}

bool matches_kernel(const std::string& pattern, const std::string& symbol) {
  const auto matches = [&](const std::string& name) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; };
  const std::string full = demangle(symbol);
  if (matches(symbol) || matches(full) || matches(without_signature(full))) return true;
  const std::string base = base_name(symbol);
  return pattern == short_name(symbol) || matches(base) || matches(base.substr(base.rfind(':') + 1));
}

}  // namespace softwarp
