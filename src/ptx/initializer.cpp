#include "ptx/initializer.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "ptx/expression.hpp"
#include "ptx/limits.hpp"

namespace softwarp::ptx {
namespace {

class Initializer {
 public:
  Initializer(Lexer& lexer, const Module& module, Variable& variable)
      : lexer_(lexer), module_(module), variable_(variable) {}

  void parse(std::vector<uint64_t> dimensions) {
    if (info(variable_.type).kind == TypeKind::Opaque) return fields();
    if (variable_.vector_length > 1) dimensions.push_back(variable_.vector_length);
    const uint64_t filled = list(dimensions);
    if (variable_.is_unsized()) variable_.bytes = filled;
  }

 private:
  // { name = value, ... }
  void fields() {
    lexer_.expect("{");
    while (!lexer_.accept("}")) {
      if (variable_.has_initial_fields) lexer_.expect(",");
      variable_.has_initial_fields = true;
      lexer_.expect(Token::Kind::Word, "a field's name");
      lexer_.expect("=");
      if (at_name()) {
        lexer_.next();
      } else {
        parse_integer(lexer_);
      }
    }
  }

  // Gives the bytes that the listed elements span. As in ptxas, and unlike in C, a short row leaves no gap.
  uint64_t list(std::span<const uint64_t> dimensions) {
    uint64_t stride = bytes(variable_.type);
    if (dimensions.empty()) {
      scalar();
      return stride;
    }
    for (const uint64_t length : dimensions.subspan(1)) stride *= length;
    lexer_.expect("{");
    uint64_t count = 0;
    while (!lexer_.accept("}")) {
      if (count != 0) lexer_.expect(",");
      if (count == dimensions[0] && count != 0) {
        lexer_.fail_at(lexer_.peek().text, quote(variable_.name) + " has too many initial values");
      }
      require_room(std::max<uint64_t>(variable_.initial.size(), count++ * stride));
      list(dimensions.subspan(1));
    }
    return count * stride;
  }

  void require_room(uint64_t bytes) const {
    if (module_.initialized_bytes + bytes <= kMaxInitializedBytes) return;
    lexer_.fail_at(variable_.place, fmt::format("initial values are past the limit of {} bytes", kMaxInitializedBytes),
                   Failure::Limit);
  }

  bool at_name() const { return lexer_.at(Token::Kind::Word) && !lexer_.at("WARP_SZ"); }

  void scalar() {
    const uint64_t offset = variable_.initial.size();
    const unsigned size = bytes(variable_.type);
    const std::string_view place = lexer_.peek().text;
    variable_.initial.resize(offset + size);
    if (at_name()) {
      if (size < 4 || size > 8 || is_float(variable_.type)) lexer_.fail_at(place, "this type cannot hold an address");
      return address(offset, 0, size);
    }
    Constant value = parse_expression(lexer_);
    if (lexer_.accept("(")) {
      const unsigned first_byte = std::countr_zero(value.bits) / 8;
      if (first_byte == 8 || value.bits != uint64_t{0xff} << 8 * first_byte) {
        lexer_.fail_at(place, "a mask selects one byte, unlike " + quote(place));
      }
      value.bits = 0;
      if (at_name()) {
        address(offset, first_byte, 1);
      } else {
        value.bits = parse_integer(lexer_) >> 8 * first_byte & 0xff;
      }
      lexer_.expect(")");
    }
    if (!fits(value, variable_.type == Type::B128 ? Type::U64 : variable_.type)) {
      lexer_.fail_at(place, fmt::format("{} is no .{}", quote(place), info(variable_.type).name));
    }
    const uint64_t bits = value.as(variable_.type);
    std::memcpy(&variable_.initial[offset], &bits, std::min(size, 8U));
  }

  void address(uint64_t offset, unsigned first_byte, unsigned bytes) {
    const bool is_generic = lexer_.at("generic") && lexer_.peek_second().text == "(";
    if (is_generic) {
      lexer_.next();
      lexer_.next();
    }
    const std::string_view name = lexer_.expect(Token::Kind::Word, "a name").text;
    if (is_generic) lexer_.expect(")");
    const Symbol symbol = find(name);
    variable_.addresses.push_back(
        {offset, symbol, name, parse_offset(lexer_), is_generic, uint8_t(first_byte), uint8_t(bytes)});
  }

  Symbol find(std::string_view name) const {
    if (const auto found = module_.symbols.find(name); found != module_.symbols.end()) {
      if (!found->second.is_function && module_.variables[found->second.index].space > Space::Const) {
        lexer_.fail_at(name, quote(name) + " is not in .global or .const, so its address is no constant");
      }
      return found->second;
    }
    // A variable may point at itself, and is then the next that the module gets.
    auto index = uint32_t(module_.variables.size());
    if (name == variable_.name) return {false, index};
    // Those that functions declare are no symbols of the module.
    while (index-- != 0) {
      const Variable& other = module_.variables[index];
      if (other.name == name && other.place.data() < name.data()) return {false, index};
    }
    lexer_.fail_at(name, quote(name) + " is not declared");
  }

  Lexer& lexer_;
  const Module& module_;
  Variable& variable_;
};

}  // namespace

void parse_initializer(Lexer& lexer, const Module& module, Variable& variable, std::vector<uint64_t> dimensions) {
  Initializer(lexer, module, variable).parse(std::move(dimensions));
}

}  // namespace softwarp::ptx
