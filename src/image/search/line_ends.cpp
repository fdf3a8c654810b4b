// A comment that has lost its line end runs until something that has the shape of a statement.
#include "image/search/text.hpp"

namespace softwarp::image {
namespace {

// How far ahead a statement's end is looked for, which keeps the search linear.
constexpr size_t kLongestStatement = 8192;

std::string_view first_word(std::string_view text) {
  return leading(text, [](char c) { return !is_space(c); });
}

// `ld.shared::cta.u32`, but not `kernel.py:24:28`.
bool is_dotted_opcode(std::string_view word) {
  if (word.empty() || !is_lower(word[0]) || word.find('.') == kNowhere || word.ends_with('.')) return false;
  for (size_t at = word.find(':'); at != kNowhere; at = word.find(':', at + 2)) {
    if (!word.substr(at).starts_with("::")) return false;
  }
  return true;
}

// In prose, words follow each other with only spaces between them. Operands never do, and they end in a semicolon.
bool are_operands(std::string_view text) {
  bool after_word = false;
  for (size_t at = 0; at < text.size() && !text.substr(at).starts_with("//"); ++at) {
    const char c = text[at];
    if (c == ';') return true;
    if (is_space(c)) continue;
    const bool in_word = is_name_char(c) || c == '.' || c == '@';
    if ((after_word && is_space(text[at - 1]) && (in_word || c == '[' || c == '{')) || c == ':') return false;
    after_word = in_word;
  }
  return false;
}

bool starts_instruction(std::string_view text) {
  if (text.starts_with('@')) text = after_space(from(text, first_word(text).size()));
  const std::string_view opcode = leading(text, [](char c) { return is_name_char(c) || c == '.' || c == ':'; });
  const std::string_view operands = text.substr(opcode.size());
  if (opcode == "ret" || opcode == "exit" || opcode == "trap" || opcode == "brkpt") {
    return after_space(operands).starts_with(';');
  }
  return (opcode == "bra" || opcode == "call" || opcode == "pmevent" || is_dotted_opcode(opcode)) &&
         are_operands(operands);
}

// The length of the label that the text starts with, colon included, or 0.
size_t label_length(std::string_view text) {
  const std::string_view name = leading(text, is_name_char);
  const std::string_view rest = after_space(text.substr(name.size()));
  const bool is_label = !name.empty() && !is_digit(name[0]) && rest.starts_with(':') && !rest.starts_with("::");
  return is_label ? text.size() - rest.size() + 1 : 0;
}

bool starts_code(std::string_view text) {
  // Labels and braces count if code follows them.
  constexpr int kMostInARow = 16;
  for (int i = 0; i < kMostInARow; ++i) {
    if (text.empty() || text.starts_with("//") || directive_at(text) != Directive::None) return true;
    const size_t length = text[0] == '{' || text[0] == '}' || text[0] == ')' || text[0] == ';' ? 1 : label_length(text);
    if (length == 0) return starts_instruction(text);
    text = after_space(text.substr(length));
  }
  return true;
}

// The length of the comment that the text starts with, less the spaces after it.
size_t run_on_comment_length(std::string_view text) {
  size_t end = first_word(text).size();
  while (true) {
    const std::string_view gap = leading(text.substr(end), is_space);
    const std::string_view next = text.substr(end + gap.size());
    if (gap.find('\n') != kNowhere || starts_code(next.substr(0, kLongestStatement))) return end;
    end += gap.size() + first_word(next).size();
  }
}

}  // namespace

std::string restore_line_ends(std::string_view text, Repairs& repairs) {
  std::string lines;
  size_t comments = 0;
  size_t doubtful = 0;
  bool at_line_start = true;
  const auto end_line = [&] {
    while (!lines.empty() && is_space(lines.back())) lines.pop_back();
    lines += '\n';
    at_line_start = true;
    text = after_space(text);
  };
  while (!text.empty()) {
    size_t length = string_or_character(text);
    bool ends_line = text[0] == ';' || text[0] == '\n' || (at_line_start && text[0] == '{');
    if (text.starts_with("//")) {
      length = run_on_comment_length(text);
      ends_line = true;
      ++comments;
      doubtful += length == 2 && starts_instruction(after_space(text.substr(2, kLongestStatement)));
    } else if (text.starts_with("/*")) {
      length = std::min(text.find("*/", 2), text.size() - 2) + 2;
    } else if (at_line_start && (text[0] == '}' || label_length(text) != 0)) {
      length = std::max<size_t>(label_length(text), 1);
      ends_line = true;
    } else if (!at_line_start && is_space(lines.back()) && directive_at(text) == Directive::Unterminated) {
      end_line();
    }
    lines += text.substr(0, length);
    text.remove_prefix(length);
    at_line_start = false;
    if (ends_line) end_line();
  }
  if (!at_line_start) end_line();

  repairs.push_back(fmt::format("restored lost line ends, ending {} comment(s) where code seems to resume", comments));
  if (doubtful != 0) {
    repairs.push_back(
        fmt::format("took {} instruction(s) that directly follow // for code, not for comments", doubtful));
  }
  return lines;
}

}  // namespace softwarp::image
