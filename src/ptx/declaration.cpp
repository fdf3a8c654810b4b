#include "ptx/declaration.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "ptx/expression.hpp"
#include "ptx/limits.hpp"

namespace softwarp::ptx {
namespace {

uint32_t parse_alignment(Lexer& lexer) {
  const std::string_view place = lexer.peek().text;
  const uint64_t alignment = parse_count(lexer, "an alignment", kMaxAlignment);
  if (!std::has_single_bit(alignment)) lexer.fail_at(place, "an alignment is a power of two, unlike " + quote(place));
  return uint32_t(alignment);
}

// All that comes before the name.
Variable parse_kind(Lexer& lexer) {
  Variable variable;
  while (lexer.accept(".align")) variable.alignment = parse_alignment(lexer);
  const std::optional<Space> space = find_space(lexer.peek().text);
  if (!space) lexer.unexpected("a state space");
  variable.space = *space;
  const std::string_view place = lexer.next().text;
  bool has_type = false;
  while (lexer.at(Token::Kind::Dotted)) {
    const std::optional<Type> type = find_type(lexer.peek().text.substr(1));
    if (type && info(*type).is_declarable && !has_type) {
      variable.type = *type;
      has_type = true;
      lexer.next();
    } else if (lexer.at(".v2") || lexer.at(".v4")) {
      variable.vector_length = lexer.next().text[2] - '0';
    } else if (lexer.accept(".align")) {
      variable.alignment = parse_alignment(lexer);
    } else if (lexer.at(".attribute")) {
      variable.is_managed = parse_attributes(lexer);
    } else if (has_type && *space == Space::Param && lexer.accept(".ptr")) {
      // These describe what the parameter points to.
      if (find_space(lexer.peek().text)) lexer.next();
      if (lexer.accept(".align")) parse_alignment(lexer);
    } else {
      break;
    }
  }
  if (!has_type) lexer.unexpected("a variable's type");
  if (variable.type == Type::Pred && *space != Space::Register)
    lexer.fail_at(place, "predicates live only in registers");
  if (info(variable.type).kind == TypeKind::Opaque && *space != Space::Global && *space != Space::Param) {
    lexer.fail_at(place, "textures, surfaces and samplers live only in .global and .param");
  }
  if (variable.is_managed && *space != Space::Global) lexer.fail_at(place, "only .global variables can be .managed");
  if (variable.element_bytes() > 32) lexer.fail_at(place, "this vector is too wide");
  variable.bytes = variable.element_bytes();
  variable.alignment = std::max(variable.alignment, variable.element_bytes());
  return variable;
}

// The name, and an array's dimensions, of which the first is 0 if it is left open.
std::vector<uint64_t> parse_name(Lexer& lexer, Variable& variable) {
  variable.place = lexer.expect(Token::Kind::Word, "a name").text;
  variable.name = variable.place;
  std::vector<uint64_t> dimensions;
  uint64_t bytes = variable.bytes;
  while (lexer.accept("[")) {
    dimensions.push_back(lexer.at("]") ? 0 : parse_integer(lexer));
    lexer.expect("]");
    if (dimensions.size() > 1 && dimensions.back() == 0) {
      lexer.fail_at(variable.place, "only the first dimension of " + quote(variable.name) + " may be left open");
    }
    const uint64_t length = std::max<uint64_t>(dimensions.back(), 1);
    if (length > kMaxVariableBytes / bytes || dimensions.size() > kMaxNesting) {
      lexer.fail_at(variable.place,
                    fmt::format("{} is past the limit of {} bytes in {} dimensions", quote(variable.name),
                                kMaxVariableBytes, kMaxNesting),
                    Failure::Limit);
    }
    bytes *= length;
  }
  variable.is_array = !dimensions.empty();
  variable.bytes = variable.is_array && dimensions[0] == 0 ? 0 : bytes;
  if (variable.is_array && variable.space == Space::Register) {
    lexer.fail_at(variable.place, quote(variable.name) + " is an array of registers");
  }
  return dimensions;
}

class Initializer {
 public:
  Initializer(Lexer& lexer, const Module& module, Variable& variable)
      : lexer_(lexer), module_(module), variable_(variable) {}

  void parse(std::vector<uint64_t> dimensions) {
    if (info(variable_.type).kind == TypeKind::Opaque) {
      lexer_.fail_at(variable_.place, "initial values of textures, surfaces and samplers are not supported",
                     Failure::Unsupported);
    }
    if (variable_.vector_length > 1) dimensions.push_back(variable_.vector_length);
    const uint64_t filled = list(dimensions, 0);
    if (variable_.is_unsized()) variable_.bytes = filled;
  }

 private:
  // Gives the bytes that the listed elements span.
  uint64_t list(std::span<const uint64_t> dimensions, uint64_t offset) {
    uint64_t stride = bytes(variable_.type);
    if (dimensions.empty()) {
      scalar(offset);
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
      require_room(offset + count * stride);
      list(dimensions.subspan(1), offset + count++ * stride);
    }
    return count * stride;
  }

  void require_room(uint64_t bytes) const {
    if (module_.initialized_bytes + bytes <= kMaxInitializedBytes) return;
    lexer_.fail_at(variable_.place, fmt::format("initial values are past the limit of {} bytes", kMaxInitializedBytes),
                   Failure::Limit);
  }

  bool at_address() const { return lexer_.at(Token::Kind::Word) && !lexer_.at("WARP_SZ"); }

  void scalar(uint64_t offset) {
    const unsigned size = bytes(variable_.type);
    const std::string_view place = lexer_.peek().text;
    variable_.initial.resize(offset + size);
    if (at_address()) {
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
      if (at_address()) {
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
    const auto found = module_.symbols.find(name);
    // A variable may point at itself, and is then the next that the module gets.
    const bool is_itself = found == module_.symbols.end() && name == variable_.name;
    if (found == module_.symbols.end() && !is_itself) lexer_.fail_at(name, quote(name) + " is not declared");
    const Symbol symbol = is_itself ? Symbol{false, uint32_t(module_.variables.size())} : found->second;
    if (!is_itself && !symbol.is_function && module_.variables[symbol.index].space > Space::Const) {
      lexer_.fail_at(name, quote(name) + " is not in .global or .const, so its address is no constant");
    }
    variable_.addresses.push_back(
        {offset, symbol, name, parse_offset(lexer_), is_generic, uint8_t(first_byte), uint8_t(bytes)});
  }

  Lexer& lexer_;
  const Module& module_;
  Variable& variable_;
};

std::vector<Variable> parse_parameters(Lexer& lexer, bool is_kernel) {
  std::vector<Variable> parameters;
  if (!lexer.accept("(")) return parameters;
  uint64_t bytes = 0;
  while (!lexer.accept(")")) {
    if (!parameters.empty() && !lexer.accept(",")) lexer.unexpected("',' or ')'");
    if (!lexer.at(".param") && (is_kernel || !lexer.at(".reg"))) lexer.unexpected("'.param'");
    Variable& parameter = parameters.emplace_back(parse_kind(lexer));
    parse_name(lexer, parameter);
    if (parameter.is_unsized() && (is_kernel || !lexer.at(")"))) {
      lexer.fail_at(parameter.place, quote(parameter.name) + " needs a size");
    }
    bytes = (bytes + parameter.alignment - 1) / parameter.alignment * parameter.alignment + parameter.bytes;
    if (bytes > kMaxParameterBytes) {
      lexer.fail_at(parameter.place, fmt::format("parameters are past the limit of {} bytes", kMaxParameterBytes),
                    Failure::Limit);
    }
  }
  return parameters;
}

}  // namespace

bool Signature::matches(const Signature& other) const {
  const auto alike = [](const Variable& a, const Variable& b) {
    return a.is_unsized() == b.is_unsized() && (a.bytes + 3) / 4 == (b.bytes + 3) / 4;
  };
  return std::equal(results.begin(), results.end(), other.results.begin(), other.results.end(), alike) &&
         std::equal(parameters.begin(), parameters.end(), other.parameters.begin(), other.parameters.end(), alike);
}

std::optional<Space> find_space(std::string_view directive) {
  static constexpr std::string_view kNames[] = {".reg", ".global", ".const", ".shared", ".local", ".param"};
  const auto* found = std::find(kNames, std::end(kNames), directive);
  return found == std::end(kNames) ? std::nullopt : std::optional(Space(found - kNames));
}

void parse_variables(Lexer& lexer, const Module& module, Linkage linkage,
                     const std::function<void(Variable&&, std::optional<uint32_t> range)>& declare) {
  Variable kind = parse_kind(lexer);
  kind.linkage = linkage;
  do {
    Variable variable = kind;
    std::vector<uint64_t> dimensions = parse_name(lexer, variable);
    std::optional<uint32_t> range;
    if (dimensions.empty() && lexer.accept("<")) {
      range = parse_count(lexer, "a count of names", kMaxNamesInRange);
      lexer.expect(">");
    } else if (lexer.accept("=")) {
      if ((variable.space != Space::Global && variable.space != Space::Const) || linkage == Linkage::Extern) {
        lexer.fail_at(variable.place, quote(variable.name) + " cannot have an initial value");
      }
      Initializer(lexer, module, variable).parse(std::move(dimensions));
    }
    if (variable.is_unsized() && linkage != Linkage::Extern) {
      lexer.fail_at(variable.place, quote(variable.name) + " needs a size");
    }
    declare(std::move(variable), range);
  } while (lexer.accept(","));
  lexer.expect(";");
}

std::string_view parse_signature(Lexer& lexer, Signature& signature, bool is_kernel) {
  if (!is_kernel) signature.results = parse_parameters(lexer, false);
  for (const Variable& result : signature.results) {
    if (result.is_unsized()) lexer.fail_at(result.place, quote(result.name) + " needs a size");
  }
  const std::string_view name = lexer.expect(Token::Kind::Word, "a name").text;
  signature.parameters = parse_parameters(lexer, is_kernel);
  return name;
}

bool skip_pragma(Lexer& lexer) {
  if (!lexer.accept(".pragma")) return false;
  do {
    lexer.expect(Token::Kind::String, "a string");
  } while (lexer.accept(","));
  lexer.expect(";");
  return true;
}

bool skip_function_hint(Lexer& lexer) {
  for (const std::string_view hint :
       {".maxnreg", ".minnctapersm", ".maxnctapersm", ".maxclusterrank", ".abi_preserve", ".abi_preserve_control"}) {
    if (!lexer.accept(hint)) continue;
    parse_count(lexer, "a number");
    return true;
  }
  return lexer.accept(".noreturn") || skip_pragma(lexer);
}

bool parse_attributes(Lexer& lexer) {
  if (!lexer.accept(".attribute")) return false;
  bool is_managed = false;
  lexer.expect("(");
  do {
    if (lexer.accept(".managed")) {
      is_managed = true;
      continue;
    }
    // Every address here is the same on the host.
    lexer.expect(".unified");
    lexer.expect("(");
    parse_integer(lexer);
    lexer.expect(",");
    parse_integer(lexer);
    lexer.expect(")");
  } while (lexer.accept(","));
  lexer.expect(")");
  return is_managed;
}

}  // namespace softwarp::ptx
