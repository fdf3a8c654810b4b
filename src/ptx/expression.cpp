#include "ptx/expression.hpp"

#include <bit>
#include <charconv>

#include "ptx/limits.hpp"

namespace softwarp::ptx {
namespace {

using Kind = Constant::Kind;

Constant truth(bool value) { return {Kind::Signed, value}; }
Constant real(double value) { return {Kind::Double, std::bit_cast<uint64_t>(value)}; }

double to_double(Constant constant) {
  switch (constant.kind) {
    case Kind::Signed: return double(int64_t(constant.bits));
    case Kind::Unsigned: return double(constant.bits);
    case Kind::Single: return std::bit_cast<float>(uint32_t(constant.bits));
    default: return std::bit_cast<double>(constant.bits);
  }
}

template <typename Number, typename... Base>
bool read_all(std::string_view digits, Number& number, Base... base) {
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number, base...);
  return error == std::errc() && end == digits.data() + digits.size();
}

std::optional<Constant> literal(std::string_view text) {
  const char prefix = text.size() > 2 && text[0] == '0' ? char(text[1] | ' ') : '\0';
  uint64_t bits = 0;
  if (prefix == 'f' || prefix == 'd') {
    if (text.size() != (prefix == 'f' ? 10 : 18) || !read_all(text.substr(2), bits, 16)) return std::nullopt;
    return Constant{prefix == 'f' ? Kind::Single : Kind::Double, bits};
  }
  if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    double value = 0;
    return read_all(text, value) ? std::optional(real(value)) : std::nullopt;
  }
  const bool is_unsigned = text.ends_with('U');
  text.remove_suffix(is_unsigned);
  const int base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : text[0] == '0' ? 8 : 10;
  if (!read_all(text.substr(base == 16 || base == 2 ? 2 : 0), bits, base)) return std::nullopt;
  return Constant{is_unsigned || bits >> 63 ? Kind::Unsigned : Kind::Signed, bits};
}

// 0 for what is no binary operator.
int precedence(const Token& token) {
  static constexpr std::pair<std::string_view, int> kOperators[] = {
      {"*", 10}, {"/", 10}, {"%", 10}, {"+", 9},  {"-", 9}, {"<<", 8}, {">>", 8}, {"<", 7},  {">", 7},
      {"<=", 7}, {">=", 7}, {"==", 6}, {"!=", 6}, {"&", 5}, {"^", 4},  {"|", 3},  {"&&", 2}, {"||", 1}};
  if (token.kind != Token::Kind::Symbol || token.text == "," || token.text == ";") return 0;
  for (const auto& [text, level] : kOperators) {
    if (text == token.text) return level;
  }
  return 0;
}

template <typename Number>
std::optional<Constant> compare(std::string_view op, Number a, Number b) {
  if (op == "<") return truth(a < b);
  if (op == ">") return truth(a > b);
  if (op == "<=") return truth(a <= b);
  if (op == ">=") return truth(a >= b);
  if (op == "==") return truth(a == b);
  if (op == "!=") return truth(a != b);
  return std::nullopt;
}

Kind common_kind(Constant a, Constant b) { return a.kind == b.kind ? a.kind : Kind::Unsigned; }

class Evaluator {
 public:
  explicit Evaluator(Lexer& lexer) : lexer_(lexer) {}

  Constant conditional(unsigned depth) {
    const Constant condition = binary(1, depth);
    if (!lexer_.at("?")) return condition;
    const std::string_view op = lexer_.next().text;
    const Constant yes = conditional(depth + 1);
    lexer_.expect(":");
    const Constant no = conditional(depth + 1);
    require_alike(op, yes, no);
    const Constant chosen = integer(op, condition) != 0 ? yes : no;
    return {yes.is_integer() ? common_kind(yes, no) : chosen.kind, chosen.bits};
  }

 private:
  Constant binary(int least, unsigned depth) {
    Constant left = unary(depth);
    for (int level = 0; (level = precedence(lexer_.peek())) >= least;) {
      const std::string_view op = lexer_.next().text;
      const Constant right = binary(level + 1, depth + 1);
      require_alike(op, left, right);
      left = left.is_integer() ? on_integers(op, left, right) : on_reals(op, to_double(left), to_double(right));
    }
    return left;
  }

  Constant unary(unsigned depth) {
    const Token token = lexer_.peek();
    if (depth > kMaxNesting) {
      lexer_.fail_at(token.text, fmt::format("an expression nests more than {} deep", kMaxNesting), Failure::Limit);
    }
    if (token.kind == Token::Kind::Number) {
      const std::optional<Constant> value = literal(lexer_.next().text);
      if (!value) lexer_.fail_at(token.text, quote(token.text) + " is no number, or is out of range");
      return *value;
    }
    if (lexer_.accept("WARP_SZ")) return {Kind::Signed, 32};
    if (lexer_.accept("+")) return unary(depth + 1);
    if (lexer_.accept("!")) return truth(integer(token.text, unary(depth + 1)) == 0);
    if (lexer_.accept("~")) return {Kind::Unsigned, ~integer(token.text, unary(depth + 1))};
    if (lexer_.accept("-")) {
      const Constant value = unary(depth + 1);
      const uint64_t sign = uint64_t{1} << (value.kind == Kind::Single ? 31 : 63);
      return {value.kind, value.is_integer() ? -value.bits : value.bits ^ sign};
    }
    if (!lexer_.accept("(")) lexer_.unexpected("a value");
    if (lexer_.at(".s64") || lexer_.at(".u64")) {
      const std::string_view cast = lexer_.next().text;
      lexer_.expect(")");
      return {cast == ".s64" ? Kind::Signed : Kind::Unsigned, integer(cast, unary(depth + 1))};
    }
    const Constant value = conditional(depth + 1);
    lexer_.expect(")");
    return value;
  }

  Constant on_integers(std::string_view op, Constant left, Constant right) const {
    const uint64_t a = left.bits;
    const uint64_t b = right.bits;
    const Kind kind = common_kind(left, right);
    if (const auto holds = kind == Kind::Signed ? compare(op, int64_t(a), int64_t(b)) : compare(op, a, b))
      return *holds;
    if (op == "&&") return truth(a != 0 && b != 0);
    if (op == "||") return truth(a != 0 || b != 0);
    if (op == "<<") return {left.kind, a << (b & 63)};
    if (op == ">>") return {left.kind, left.kind == Kind::Signed ? uint64_t(int64_t(a) >> (b & 63)) : a >> (b & 63)};
    switch (op[0]) {
      case '+': return {kind, a + b};
      case '-': return {kind, a - b};
      case '*': return {kind, a * b};
      case '&': return {kind, a & b};
      case '|': return {kind, a | b};
      case '^': return {kind, a ^ b};
      default: break;
    }
    if (b == 0) lexer_.fail_at(op, "a constant expression divides by zero");
    if (op == "%") return {Kind::Signed, a % b};
    return {kind, kind == Kind::Unsigned ? a / b : int64_t(b) == -1 ? -a : uint64_t(int64_t(a) / int64_t(b))};
  }

  Constant on_reals(std::string_view op, double a, double b) const {
    if (const auto holds = compare(op, a, b)) return *holds;
    switch (op[0]) {
      case '+': return real(a + b);
      case '-': return real(a - b);
      case '*': return real(a * b);
      case '/': return real(a / b);
      default: needs_integers(op);
    }
  }

  uint64_t integer(std::string_view op, Constant value) const {
    if (!value.is_integer()) needs_integers(op);
    return value.bits;
  }

  [[noreturn]] void needs_integers(std::string_view op) const {
    lexer_.fail_at(op, quote(op) + " takes only integers");
  }

  void require_alike(std::string_view op, Constant a, Constant b) const {
    if (a.is_integer() != b.is_integer())
      lexer_.fail_at(op, quote(op) + " mixes an integer with a floating-point value");
  }

  Lexer& lexer_;
};

}  // namespace

uint64_t Constant::as(Type type) const {
  if (type == Type::Pred) return bits != 0;
  // ptxas never widens a 0f literal, even for an .f64.
  if (kind != Kind::Double || ptx::bits(type) > 32) return bits;
  return std::bit_cast<uint32_t>(float(to_double(*this)));
}

bool fits(Constant constant, Type type) {
  if (constant.is_integer()) return !is_float(type) && type != Type::B128;
  return type == Type::F32 || type == Type::VF32 || type == Type::F64 || type == Type::B32 || type == Type::B64;
}

Constant parse_expression(Lexer& lexer) { return Evaluator(lexer).conditional(0); }

uint64_t parse_integer(Lexer& lexer) {
  const std::string_view place = lexer.peek().text;
  const Constant value = parse_expression(lexer);
  if (!value.is_integer()) lexer.fail_at(place, "expected an integer, but found " + quote(place));
  return value.bits;
}

uint64_t parse_offset(Lexer& lexer) {
  if (lexer.at("-")) lexer.fail_at(lexer.peek().text, "a negative offset is written with '+-'");
  return lexer.accept("+") ? parse_integer(lexer) : 0;
}

uint64_t parse_count(Lexer& lexer, std::string_view what, uint64_t most) {
  const std::optional<Constant> count = lexer.at(Token::Kind::Number) ? literal(lexer.peek().text) : std::nullopt;
  if (!count || !count->is_integer()) lexer.unexpected(what);
  const std::string_view place = lexer.next().text;
  if (count->bits > most) {
    lexer.fail_at(place, fmt::format("{} of {} is past the limit of {}", what, count->bits, most), Failure::Limit);
  }
  return count->bits;
}

}  // namespace softwarp::ptx
