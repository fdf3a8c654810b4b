#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <functional>
#include "support/error.hpp"

namespace softwarp::ptx {

// A module's text. Views into the content stand for places.
struct Text {
  std::string name;
  std::string_view content;
  // Is told of the first lapse, with its place: something that ptxas refuses but Softwarp can run. It may throw.
  // Without it, none is looked for.
  std::function<void(const std::string&)> on_lapse;
  mutable bool has_lapsed = false;

  // Throws "NAME:LINE:COLUMN: MESSAGE".
  [[noreturn]] void fail_at(std::string_view place, std::string_view message,
                            Failure failure = Failure::InvalidPtx) const;
  void lapse_at(std::string_view place, std::string_view message) const;
};

// How the lapse of a .version ends, since a driver has an error of its own for it.
constexpr std::string_view kUnknownVersion = "is no version of PTX that this driver knows";

// A word in quotes, cut short and with its odd bytes escaped.
std::string quote(std::string_view word);

struct Token {
  enum class Kind : uint8_t { Word, Dotted, Number, String, Symbol, End };
  Kind kind = Kind::End;
  std::string_view text;  // with its dot or quotes
  uint32_t line = 0;
};

// Reads tokens, one ahead. A copy reads on by itself.
class Lexer {
 public:
  Lexer(const Text& text, std::string_view part, uint32_t line);

  const Text& text() const { return *text_; }
  const Token& peek() const { return token_; }
  Token peek_second() const;
  Token next();
  bool at(Token::Kind kind) const { return token_.kind == kind; }
  bool at(std::string_view text) const { return token_.text == text; }
  bool accept(std::string_view text);
  void expect(std::string_view text);
  // `what` names the token in the error.
  Token expect(Token::Kind kind, std::string_view what);
  [[noreturn]] void unexpected(std::string_view wanted) const;
  [[noreturn]] void fail_at(std::string_view place, std::string_view message,
                            Failure failure = Failure::InvalidPtx) const {
    text_->fail_at(place, message, failure);
  }

  struct Braces {
    std::string_view text;  // with the braces themselves
    uint32_t line;
    bool may_declare_symbols;  // .global, .const or .func stands in it as a word of its own
  };
  // Skips from { to its }, far faster than by tokens.
  Braces skip_braces();
  // Skips the next token and the rest of its line.
  void skip_line();

 private:
  void advance();
  bool skip_comment();
  bool skip_line_marker();
  void skip_string();
  void skip_number();
  bool starts_fraction() const;
  char ahead(size_t distance) const { return size_t(end_ - at_) > distance ? at_[distance] : '\0'; }

  const Text* text_;
  const char* at_;
  const char* end_;
  uint32_t line_;
  Token token_;
};

}  // namespace softwarp::ptx
