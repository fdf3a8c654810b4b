#include "ptx/declaration.hpp"

#include <algorithm>
#include <bit>

#include "ptx/expression.hpp"
#include "ptx/initializer.hpp"
#include "ptx/limits.hpp"

namespace softwarp::ptx {
namespace {

std::optional<Space> find_space(std::string_view directive) {
  static constexpr std::string_view kNames[] = {".reg", ".global", ".const", ".shared", ".local", ".param"};
  const auto* found = std::find(kNames, std::end(kNames), directive);
  return found == std::end(kNames) ? std::nullopt : std::optional(Space(found - kNames));
}

uint32_t parse_alignment(Lexer& lexer) {
  const std::string_view place = lexer.peek().text;
  const uint64_t alignment = parse_count(lexer, "an alignment", kMaxAlignment);
  if (!std::has_single_bit(alignment)) lexer.fail_at(place, "an alignment is a power of two, unlike " + quote(place));
  return uint32_t(alignment);
}

// These may stand on either side of the state space.
bool parse_qualifier(Lexer& lexer, Variable& variable) {
  if (lexer.accept(".align")) {
    variable.alignment = parse_alignment(lexer);
    return true;
  }
  if (!lexer.at(".attribute")) return false;
  variable.is_managed |= parse_attributes(lexer);
  return true;
}

// What a parameter's .ptr says that it points to.
void skip_pointee(Lexer& lexer) {
  if (find_space(lexer.peek().text) || lexer.at(".texref") || lexer.at(".surfref") || lexer.at(".samplerref"))
    lexer.next();
  if (lexer.accept(".align")) parse_alignment(lexer);
}

// All that comes before the name.
Variable parse_kind(Lexer& lexer) {
  Variable variable;
  while (parse_qualifier(lexer, variable)) {
  }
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
    } else if (has_type && *space == Space::Param && lexer.accept(".ptr")) {
      skip_pointee(lexer);
    } else if (!parse_qualifier(lexer, variable)) {
      break;
    }
  }
  if (!has_type) lexer.unexpected("a variable's type");
  if (variable.type == Type::Pred && (*space != Space::Register || variable.vector_length > 1)) {
    lexer.fail_at(place, "predicates live only in scalar registers");
  }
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

Linkage parse_linkage(Lexer& lexer) {
  return lexer.accept(".extern")    ? Linkage::Extern
         : lexer.accept(".visible") ? Linkage::Visible
         : lexer.accept(".weak")    ? Linkage::Weak
         : lexer.accept(".common")  ? Linkage::Common
                                    : Linkage::Internal;
}

bool at_variables(const Lexer& lexer) {
  return find_space(lexer.peek().text) || lexer.at(".align") || lexer.at(".attribute");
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
      parse_initializer(lexer, module, variable, std::move(dimensions));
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
  // What the function was written in, by number or by name.
  if (lexer.accept(".language")) {
    do {
      lexer.expect(lexer.at(Token::Kind::String) ? Token::Kind::String : Token::Kind::Number, "a language");
    } while (lexer.accept(","));
    return true;
  }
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
