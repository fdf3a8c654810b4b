#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "image/search/search.hpp"

// What the parts of the search through text share.
namespace softwarp::image {

using Repairs = std::vector<std::string>;

constexpr size_t kNowhere = std::string_view::npos;

constexpr bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
constexpr bool is_name_char(char c) {
  return is_digit(c) || is_lower(c) || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || c == '%';
}

inline std::string_view from(std::string_view text, size_t at) { return text.substr(std::min(at, text.size())); }

template <typename Test>
std::string_view leading(std::string_view text, Test test) {
  return text.substr(0, std::find_if_not(text.begin(), text.end(), test) - text.begin());
}

inline std::string_view after_space(std::string_view text) { return from(text, leading(text, is_space).size()); }

// The length of the string literal, or else of the one character, that the text starts with.
inline size_t string_or_character(std::string_view text) {
  constexpr size_t kLongestString = 4096;
  if (text[0] != '"') return 1;
  const size_t close = text.substr(0, kLongestString).find_first_of("\"\n", 1);
  return close != kNowhere && text[close] == '"' ? close + 1 : 1;
}

// The text from its first character that is neither a space nor in a comment.
std::string_view after_comments(std::string_view text);

enum class Directive : uint8_t {
  None,
  Unterminated,  // stands at the top level, with no semicolon: .target sm_80
  Definition,    // may start a statement at the top level
  Inner,         // only starts one inside a definition
};

// The kind of the directive that the text starts with.
Directive directive_at(std::string_view text);

// Puts line ends back into a module that has lost them, so that its comments stop hiding its code.
std::string restore_line_ends(std::string_view text, Repairs& repairs);

// Cuts off what follows the module that the text starts with.
void trim_to_module(std::string& text, Repairs& repairs);

// The modules in the part of a file that starts at `offset`, repaired.
std::vector<FoundModule> modules_in_text(std::string_view text, size_t offset);

}  // namespace softwarp::image
