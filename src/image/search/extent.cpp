// Where a module ends, going by the outline of its statements alone.
#include "image/search/text.hpp"

namespace softwarp::image {
namespace {

// Bytes that no editor or compiler writes into PTX.
bool is_binary(char c) { return static_cast<unsigned char>(c) < ' ' && !is_space(c) && c != '\f' && c != '\v'; }

size_t comment_length(std::string_view text) {
  if (text.starts_with("//")) return leading(text, [](char c) { return c != '\n' && !is_binary(c); }).size();
  if (text.starts_with("/*")) return std::min(text.find("*/", 2), text.size() - 2) + 2;
  return 0;
}

// A directive such as `.file 1 "a.cu", 0, 0`: one operand, and then only strings and what commas introduce.
size_t unterminated_length(std::string_view text) {
  const auto is_word_char = [](char c) { return is_name_char(c) || c == '.'; };
  size_t end = leading(text, is_word_char).size();
  for (bool wants_word = true;;) {
    const std::string_view rest = after_space(from(text, end));
    if (rest.empty()) return end;
    const bool is_comma = rest[0] == ',';
    size_t length = wants_word ? leading(rest, is_word_char).size() : 0;
    if (is_comma || rest[0] == '"') length = string_or_character(rest);
    if (length == 0 || (rest[0] == '"' && length == 1)) return end;
    end = text.size() - rest.size() + length;
    wants_word = is_comma;
  }
}

// A statement up to its semicolon or closing brace, or kNowhere if the text ends first.
size_t definition_length(std::string_view text) {
  size_t depth = 0;
  for (size_t at = 0; at < text.size() && !is_binary(text[at]);) {
    const char c = text[at];
    if (c == '{') ++depth;
    if (c == '}' && depth > 0) --depth;
    if ((c == '}' || c == ';') && depth == 0) return at + 1;
    at += std::max(comment_length(text.substr(at)), string_or_character(text.substr(at)));
  }
  return kNowhere;
}

// The next line, before any binary data, that starts a function.
size_t next_function(std::string_view text) {
  for (size_t at = 0; at < text.size() && !is_binary(text[at]); ++at) {
    if (text[at] != '\n') continue;
    const std::string_view line = from(text, text.find_first_not_of(" \t", at + 1));
    for (const std::string_view start : {".visible ", ".entry ", ".func ", ".weak "}) {
      if (line.starts_with(start)) return text.size() - line.size();
    }
  }
  return kNowhere;
}

}  // namespace

std::string_view after_comments(std::string_view text) {
  while (true) {
    text = after_space(text);
    const size_t length = comment_length(text);
    if (length == 0) return text;
    text.remove_prefix(length);
  }
}

Directive directive_at(std::string_view text) {
  if (!text.starts_with('.')) return Directive::None;
  constexpr size_t kLongest = 24;
  const std::string word = fmt::format(" {} ", leading(text.substr(1, kLongest), is_name_char));
  const auto among = [&](std::string_view words) { return words.find(word) != kNowhere; };
  if (among(" version target address_size file ")) return Directive::Unterminated;
  if (among(" visible extern weak common entry func global const shared local tex section pragma alias ")) {
    return Directive::Definition;
  }
  if (among(" reg param loc b8 b16 b32 b64 maxntid reqntid minnctapersm maxnctapersm maxnreg noreturn callprototype "
            "calltargets branchtargets explicitcluster reqnctapercluster maxclusterrank ")) {
    return Directive::Inner;
  }
  return Directive::None;
}

void trim_to_module(std::string& text, Repairs& repairs) {
  std::string_view rest = text;  // after the last whole statement
  size_t foreign_places = 0;
  bool cut_short = false;
  for (std::string_view next = after_comments(rest); !next.empty(); next = after_comments(rest)) {
    const Directive directive = directive_at(next);
    size_t length = 1;
    if (directive == Directive::Unterminated) {
      length = unterminated_length(next);
    } else if (directive == Directive::Definition) {
      length = definition_length(next);
      cut_short = length == kNowhere;
    } else if (next[0] != ';') {
      length = next_function(next);
      foreign_places += length != kNowhere;
    }
    if (length == kNowhere) break;
    rest = next.substr(length);
  }

  if (foreign_places != 0) {
    repairs.push_back(
        fmt::format("kept text that is not PTX in {} place(s), since functions follow it", foreign_places));
  }
  if (after_comments(rest).empty()) return;
  repairs.push_back(cut_short ? fmt::format("dropped the last definition, which is cut short ({} bytes)", rest.size())
                              : fmt::format("dropped {} bytes after the module", rest.size()));
  text.resize(text.size() - rest.size());
  text += '\n';
}

}  // namespace softwarp::image
