#include "cli/debug/expression.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <span>

#include "cli/debug/operators.hpp"
#include "support/error.hpp"

namespace softwarp::cli {
namespace {

using Kind = Type::Kind;

constexpr size_t kMaxLength = 2000;

// From the loosest to the tightest.
const std::vector<std::vector<std::string_view>> kBinaryLevels = {
    {"||"},       {"&&"}, {"|"},      {"^"},          {"&"}, {"==", "!="}, {"<=", ">=", "<", ">"},
    {"<<", ">>"}, {"@"},  {"+", "-"}, {"*", "/", "%"}};
constexpr std::string_view kPairs[] = {"||", "&&", "==", "!=", "<=", ">=", "<<", ">>", "->"};

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_' || c == '$'; }

std::optional<Value> find_member(const Value& whole, const std::string& name, const Memory& memory) {
  for (const Type::Member& member : whole.type->members) {
    if (member.name == name) return member_of(whole, member, memory);
    if (!member.name.empty()) continue;
    if (auto inherited = find_member(member_of(whole, member, memory), name, memory)) return inherited;
  }
  return std::nullopt;
}

Value select_member(Value whole, const std::string& name, const Memory& memory) {
  if (whole.type->kind == Kind::Pointer) whole = element_of(whole, 0, memory);
  const std::optional<Value> member = find_member(whole, name, memory);
  if (!member) fail(Failure::InvalidInput, "{} has no member '{}'", whole.type->name, name);
  return referent(*member, memory);
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) { skip(0); }

  Expression run() {
    Expression whole = binary(0);
    if (at_ < text_.size()) unexpected("an operator");
    return whole;
  }

 private:
  [[noreturn]] void unexpected(std::string_view wanted) const {
    const std::string_view rest = std::string_view(text_).substr(at_);
    fail(Failure::InvalidInput, "expected {} {}", wanted,
         rest.empty() ? "at the end" : fmt::format("before '{}'", rest));
  }

  void skip(size_t count) { at_ = std::min(text_.find_first_not_of(" \t", at_ + count), text_.size()); }

  std::string_view peek() const {
    const std::string_view rest = std::string_view(text_).substr(at_);
    if (std::ranges::count(kPairs, rest.substr(0, 2))) return rest.substr(0, 2);
    return rest.substr(0, std::max<size_t>(std::ranges::find_if_not(rest, is_word_character) - rest.begin(), 1));
  }

  bool accept(std::string_view token) {
    if (peek() != token) return false;
    skip(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) unexpected(fmt::format("'{}'", token));
  }

  bool at_word() const { return at_ < text_.size() && is_word_character(text_[at_]); }

  std::string word() {
    if (!at_word()) unexpected("a name or a number");
    std::string found(peek());
    skip(found.size());
    return found;
  }

  Expression binary(size_t level) {
    if (level == kBinaryLevels.size()) return unary();
    Expression left = binary(level + 1);
    while (std::ranges::count(kBinaryLevels[level], peek())) {
      const std::string op(peek());
      skip(op.size());
      left = [op, left, right = binary(level + 1)](const Names& names) {
        const Value first = left(names);
        if (op != "&&" && op != "||") return apply(op, first, right(names), names);
        const bool is_settled = is_true(first, names) == (op == "||");
        return Value::of_bits(builtin_type("bool"), is_true(is_settled ? first : right(names), names));
      };
    }
    return left;
  }

  Expression unary() {
    for (const char* op : {"-", "+", "!", "~", "*", "&"}) {
      if (accept(op))
        return [op, operand = unary()](const Names& names) { return apply(op[0], operand(names), names); };
    }
    if (const std::optional<Cast> cast = cast_type())
      return [cast, operand = unary()](const Names& names) { return apply(*cast, operand(names), names); };
    return postfix(primary());
  }

  std::optional<Cast> cast_type() {
    const size_t start = at_;
    Cast cast;
    std::string name;
    for (bool is_open = accept("("); is_open && at_word();) {
      const std::string next = word();
      if (next == "shared" || next == "local" || next == "global") {
        cast.space = next == "shared"  ? debug::Space::Shared
                     : next == "local" ? debug::Space::Local
                                       : debug::Space::Generic;
      } else if (next != "const") {
        name += (name.empty() ? "" : " ") + next;
      }
    }
    cast.type = builtin_type(name);
    while (cast.type && accept("*")) ++cast.stars;
    if (cast.type && accept(")")) return cast;
    at_ = start;
    return std::nullopt;
  }

  Expression postfix(Expression whole) {
    for (;;) {
      if (accept("[")) {
        whole = [whole, index = binary(0)](const Names& names) {
          return element_of(whole(names), int64_t(integer_of(index(names), names)), names);
        };
        expect("]");
      } else if (accept(".") || accept("->")) {
        whole = [whole, name = word()](const Names& names) { return select_member(whole(names), name, names); };
      } else {
        return whole;
      }
    }
  }

  Expression primary() {
    if (accept("(")) {
      Expression inner = binary(0);
      expect(")");
      return inner;
    }
    std::optional<Value> literal;
    if (at_ < text_.size() && (std::isdigit(static_cast<unsigned char>(text_[at_])) || text_[at_] == '.'))
      literal = number();
    else if (accept("true"))
      literal = Value::of_bits(builtin_type("bool"), 1);
    else if (accept("false"))
      literal = Value::of_bits(builtin_type("bool"), 0);
    if (literal) return [literal](const Names&) { return *literal; };
    std::string name = accept("%") ? "%" : "";
    name += word();
    return [name](const Names& names) { return referent(names.look_up(name), names); };
  }

  Value number() {
    const char* const start = text_.c_str() + at_;
    char* integer_end = nullptr;
    char* real_end = nullptr;
    const uint64_t integer = std::strtoull(start, &integer_end, 0);
    const double real = std::strtod(start, &real_end);
    const bool is_real = real_end > integer_end;
    if (real_end == start) unexpected("a number");
    at_ += (is_real ? real_end : integer_end) - start;
    const std::string suffix = at_word() ? word() : "";
    skip(0);
    if (suffix.find_first_not_of(is_real ? "fF" : "uUlL") != std::string::npos)
      fail(Failure::InvalidInput, "a number cannot end in '{}'", suffix);
    if (is_real) return Value::of_real(builtin_type(suffix.empty() ? "double" : "float"), real);
    const bool is_long = integer > INT32_MAX || suffix.find_first_of("lL") != std::string::npos;
    const bool is_unsigned = integer > INT64_MAX || suffix.find_first_of("uU") != std::string::npos;
    return Value::of_bits(builtin_type(fmt::format("{}{}", is_unsigned ? 'u' : 's', is_long ? 64 : 32)), integer);
  }

  const std::string text_;
  size_t at_ = 0;
};

}  // namespace

Expression parse_expression(std::string_view text) {
  if (text.size() > kMaxLength) fail(Failure::Limit, "an expression may have at most {} characters", kMaxLength);
  return Parser(text).run();
}

bool is_true(const Value& value, const Memory& memory) { return real_of(value, memory) != 0; }

}  // namespace softwarp::cli
