#include "cli/debug/operators.hpp"

#include <algorithm>

#include "cli/debug/expression.hpp"
#include "support/error.hpp"

namespace softwarp::cli {
namespace {

using Kind = Type::Kind;

Value truth(bool holds) { return Value::of_bits(builtin_type("bool"), holds); }

Value address_of(const Value& value) {
  if (!value.place) fail(Failure::InvalidInput, "the value is not in memory");
  return Value::of_bits(pointer_to(value.type, value.place->space), value.place->address);
}

Value decayed(const Value& value, const Memory& memory) {
  return value.type->kind == Kind::Array ? address_of(element_of(value, 0, memory)) : value;
}

TypePtr common_type(const Type& a, const Type& b) {
  if (a.is_real() || b.is_real())
    return builtin_type((a.is_real() && a.bytes == 8) || (b.is_real() && b.bytes == 8) ? "double" : "float");
  const uint64_t bytes = std::max({a.bytes, b.bytes, uint64_t{4}});
  const auto is_unsigned = [&](const Type& type) { return type.bytes == bytes && type.kind != Kind::Signed; };
  return builtin_type(fmt::format("{}{}", is_unsigned(a) || is_unsigned(b) ? 'u' : 's', bytes == 4 ? 32 : 64));
}

Value converted(const Value& value, const TypePtr& type, const Memory& memory) {
  if (type->is_real()) return Value::of_real(type, real_of(value, memory));
  return Value::of_bits(type, type->kind == Kind::Bool ? is_true(value, memory) : integer_of(value, memory));
}

template <typename Number>
std::optional<bool> compare(std::string_view op, Number a, Number b) {
  if (op == "==") return a == b;
  if (op == "!=") return a != b;
  if (op == "<") return a < b;
  if (op == "<=") return a <= b;
  if (op == ">") return a > b;
  if (op == ">=") return a >= b;
  return std::nullopt;
}

double on_reals(std::string_view op, double a, double b) {
  if (op == "+") return a + b;
  if (op == "-") return a - b;
  if (op == "*") return a * b;
  if (op == "/") return a / b;
  fail(Failure::InvalidInput, "{} needs integers", op);
}

uint64_t on_integers(std::string_view op, uint64_t a, uint64_t b, bool is_signed) {
  if (op == "+") return a + b;
  if (op == "-") return a - b;
  if (op == "*") return a * b;
  if (op == "&") return a & b;
  if (op == "|") return a | b;
  if (op == "^") return a ^ b;
  if (op == "<<") return b < 64 ? a << b : 0;
  if (op == ">>") return is_signed ? int64_t(a) >> std::min<uint64_t>(b, 63) : b < 64 ? a >> b : 0;
  if (b == 0) fail(Failure::InvalidInput, "division by zero");
  uint64_t quotient = a / b;
  if (is_signed) quotient = int64_t(b) == -1 ? -a : uint64_t(int64_t(a) / int64_t(b));
  return op == "/" ? quotient : a - quotient * b;
}

std::optional<Value> on_pointers(std::string_view op, const Value& a, const Value& b, const Memory& memory) {
  if (op != "+" && op != "-") return std::nullopt;
  if (a.type->kind != Kind::Pointer)
    return b.type->kind == Kind::Pointer && op == "+" ? on_pointers(op, b, a, memory) : std::nullopt;
  const uint64_t step = std::max<uint64_t>(a.type->target()->bytes, 1);
  const uint64_t x = integer_of(a, memory);
  const uint64_t y = integer_of(b, memory);
  if (b.type->kind == Kind::Pointer) return Value::of_bits(builtin_type("long"), int64_t(x - y) / int64_t(step));
  return Value::of_bits(a.type, on_integers(op, x, y * step, false));
}

}  // namespace

Value apply(char op, const Value& operand, const Memory& memory) {
  if (op == '*') return element_of(operand, 0, memory);
  if (op == '&') return address_of(operand);
  if (op == '!') return truth(!is_true(operand, memory));
  if (op == '~') return apply("^", operand, Value::of_bits(builtin_type("int"), UINT64_MAX), memory);
  return apply("*", operand, Value::of_bits(builtin_type("int"), op == '-' ? UINT64_MAX : 1), memory);
}

Value apply(std::string_view op, const Value& left, const Value& right, const Memory& memory) {
  if (op == "@") {
    const auto count = int64_t(integer_of(right, memory));
    if (!left.place || count <= 0 || count > INT32_MAX)
      fail(Failure::InvalidInput, "@ needs a value in memory, and a count");
    return {array_of(left.type, count), left.place};
  }
  const Value first = decayed(left, memory);
  const Value second = decayed(right, memory);
  if (const std::optional<Value> result = on_pointers(op, first, second, memory)) return *result;
  const TypePtr type = common_type(*first.type, op == "<<" || op == ">>" ? *first.type : *second.type);
  const Value a = converted(first, type, memory);
  const Value b = converted(second, type, memory);
  if (type->is_real()) {
    if (const std::optional<bool> holds = compare(op, real_of(a, memory), real_of(b, memory))) return truth(*holds);
    return Value::of_real(type, on_reals(op, real_of(a, memory), real_of(b, memory)));
  }
  const uint64_t x = integer_of(a, memory);
  const uint64_t y = integer_of(b, memory);
  const bool is_signed = type->kind == Kind::Signed;
  if (const std::optional<bool> holds = is_signed ? compare(op, int64_t(x), int64_t(y)) : compare(op, x, y))
    return truth(*holds);
  return Value::of_bits(type, on_integers(op, x, y, is_signed));
}

Value apply(const Cast& cast, const Value& operand, const Memory& memory) {
  const Value value = decayed(operand, memory);
  TypePtr type = cast.type;
  for (unsigned star = 1; star <= cast.stars; ++star)
    type = pointer_to(type, star == cast.stars ? cast.space.value_or(value.type->space) : debug::Space::Generic);
  return converted(value, type, memory);
}

}  // namespace softwarp::cli
