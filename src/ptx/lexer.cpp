#include "ptx/lexer.hpp"

#include <algorithm>
#include <array>
#include <atomic>

namespace softwarp::ptx {
namespace {

constexpr std::array<bool, 256> set_of(std::string_view characters) {
  std::array<bool, 256> set{};
  for (const char c : characters) set[uint8_t(c)] = true;
  return set;
}

constexpr auto kInWords = set_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$");
constexpr auto kSpaces = set_of(" \t\r\n\f\v");
constexpr auto kSymbols = set_of(",;:{}[]()<>=+-*/%!~&|^?@");
constexpr auto kStopsSkipping = set_of("{}/\"\n.");
constexpr std::string_view kDoubleSymbols[] = {"<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};

bool in_word(char c) { return kInWords[uint8_t(c)]; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string with_place(const Text& text, std::string_view place, std::string_view message) {
  const std::string_view before = text.content.substr(0, place.data() - text.content.data());
  const size_t column = before.size() - (before.rfind('\n') + 1) + 1;
  return fmt::format("{}:{}:{}: {}", text.name, std::count(before.begin(), before.end(), '\n') + 1, column, message);
}

}  // namespace

void Text::fail_at(std::string_view place, std::string_view message, Failure failure) const {
  throw Error(failure, with_place(*this, place, message));
}

void Text::lapse_at(std::string_view place, std::string_view message) const {
  if (!on_lapse || std::atomic_ref(has_lapsed)) return;
  on_lapse(with_place(*this, place, message));
  std::atomic_ref(has_lapsed).store(true);
}

std::string quote(std::string_view word) {
  constexpr size_t kLongest = 200;
  std::string quoted = "'";
  for (const char c : word.substr(0, kLongest)) {
    quoted += c >= ' ' && c <= '~' ? std::string(1, c) : fmt::format("\\x{:02x}", uint8_t(c));
  }
  return quoted + (word.size() > kLongest ? "...'" : "'");
}

Lexer::Lexer(const Text& text, std::string_view part, uint32_t line)
    : text_(&text), at_(part.data()), end_(part.data() + part.size()), line_(line) {
  advance();
}

Token Lexer::peek_second() const {
  Lexer copy = *this;
  copy.advance();
  return copy.token_;
}

Token Lexer::next() {
  const Token token = token_;
  advance();
  return token;
}

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  advance();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) unexpected(quote(text));
}

Token Lexer::expect(Token::Kind kind, std::string_view what) {
  if (!at(kind)) unexpected(what);
  return next();
}

void Lexer::unexpected(std::string_view wanted) const {
  const std::string found = at(Token::Kind::End) ? "the end of the text" : quote(token_.text);
  fail_at(token_.text, fmt::format("expected {}, but found {}", wanted, found));
}

bool Lexer::skip_comment() {
  const std::string_view rest(at_, end_ - at_);
  if (rest.starts_with("//")) {
    at_ += std::min(rest.find('\n'), rest.size());
    return true;
  }
  if (!rest.starts_with("/*")) return false;
  const size_t close = rest.find("*/", 2);
  if (close == std::string_view::npos) fail_at(rest, "this comment is never closed");
  line_ += std::count(at_, at_ + close, '\n');
  at_ += close + 2;
  return true;
}

// The C preprocessor leaves lines such as # 5 "a.ptx". Messages keep to the lines of the text itself.
bool Lexer::skip_line_marker() {
  std::string_view rest(at_ + 1, end_);
  if (rest.starts_with("line")) rest.remove_prefix(4);
  const size_t number = rest.find_first_not_of(" \t");
  if (number == std::string_view::npos || !is_digit(rest[number])) return false;
  at_ = std::find(at_, end_, '\n');
  return true;
}

void Lexer::skip_string() {
  const std::string_view rest(at_, end_ - at_);
  const size_t close = rest.find_first_of("\"\n", 1);
  if (close == std::string_view::npos || rest[close] != '"') fail_at(rest, "this string is never closed");
  at_ += close + 1;
}

// Tells .5 from .2d.
bool Lexer::starts_fraction() const {
  size_t length = 1;
  while (is_digit(ahead(length))) ++length;
  return length > 1 && (!in_word(ahead(length)) || (ahead(length) | ' ') == 'e');
}

void Lexer::skip_number() {
  const bool is_decimal = *at_ != '0' || std::string_view("xbfd").find(char(ahead(1) | ' ')) == std::string_view::npos;
  for (++at_; at_ != end_; ++at_) {
    const bool is_exponent_sign = (*at_ == '+' || *at_ == '-') && (at_[-1] | ' ') == 'e';
    if (!in_word(*at_) && !(is_decimal && (*at_ == '.' || is_exponent_sign))) break;
  }
}

void Lexer::advance() {
  do {
    for (; at_ != end_ && kSpaces[uint8_t(*at_)]; ++at_) line_ += *at_ == '\n';
  } while ((ahead(0) == '/' && skip_comment()) || (ahead(0) == '#' && skip_line_marker()));

  const char* start = at_;
  const char first = ahead(0);
  const auto skip_word = [&] {
    for (++at_; at_ != end_ && in_word(*at_);) ++at_;
  };
  if (at_ == end_) {
    token_.kind = Token::Kind::End;
  } else if (is_digit(first) || (first == '.' && starts_fraction())) {
    token_.kind = Token::Kind::Number;
    skip_number();
  } else if (in_word(first) || (first == '%' && in_word(ahead(1)))) {
    token_.kind = Token::Kind::Word;
    skip_word();
  } else if (first == '.' && in_word(ahead(1))) {
    token_.kind = Token::Kind::Dotted;
    for (skip_word(); ahead(0) == ':' && ahead(1) == ':'; skip_word()) ++at_;
  } else if (first == '"') {
    token_.kind = Token::Kind::String;
    skip_string();
  } else if (kSymbols[uint8_t(first)]) {
    token_.kind = Token::Kind::Symbol;
    const char both[] = {first, ahead(1)};
    const bool is_double = kSymbols[uint8_t(both[1])] &&
                           std::count(kDoubleSymbols, std::end(kDoubleSymbols), std::string_view(both, 2)) != 0;
    at_ += is_double ? 2 : 1;
  } else {
    const char* hint = first == '#'                              ? ": run the C preprocessor first"
                       : first == '\0' || uint8_t(first) >= 0xfe ? ": PTX is text in ASCII or UTF-8"
                                                                 : "";
    fail_at({at_, 1}, fmt::format("unexpected character {}{}", quote({at_, 1}), hint));
  }
  token_.text = {start, size_t(at_ - start)};
  token_.line = line_;
}

Lexer::Braces Lexer::skip_braces() {
  if (!at("{")) unexpected("'{'");
  Braces braces{token_.text, token_.line, false};
  for (size_t depth = 1; depth != 0;) {
    const char* stop = at_;
    while (stop != end_ && !kStopsSkipping[uint8_t(*stop)]) ++stop;
    if (stop == end_) fail_at(braces.text, "this '{' is never closed");
    at_ = stop;
    switch (*stop) {
      case '{': ++depth; break;
      case '}': --depth; break;
      case '\n': ++line_; break;
      case '"': skip_string(); continue;
      case '/':
        if (skip_comment()) continue;
        break;
      default:
        if (const std::string_view rest(stop, end_ - stop); !in_word(stop[-1])) {
          braces.may_declare_symbols |=
              rest.starts_with(".global") || rest.starts_with(".const") || rest.starts_with(".func");
        }
    }
    ++at_;
  }
  braces.text = {braces.text.data(), size_t(at_ - braces.text.data())};
  advance();
  return braces;
}

void Lexer::skip_line() {
  at_ = std::find(at_, end_, '\n');
  advance();
}

}  // namespace softwarp::ptx
