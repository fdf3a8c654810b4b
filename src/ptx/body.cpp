#include "ptx/body.hpp"

#include <array>
#include <map>

#include "ptx/declaration.hpp"
#include "ptx/expression.hpp"
#include "ptx/forms.hpp"
#include "ptx/lapses/lapses.hpp"
#include "ptx/limits.hpp"
#include "ptx/scopes.hpp"

namespace softwarp::ptx {
namespace {

using Kind = Operand::Kind;

using Position = std::array<uint32_t, 3>;  // file, line and column

class BodyParser {
 public:
  BodyParser(const Module& module, const Function& function)
      : module_(module), lexer_(module.text, function.body, function.body_line), scopes_(module, body_) {}

  Body run(const Signature& signature) {
    scopes_.open(lexer_.peek().text);
    for (Variable formal : signature.parameters) body_.parameters.push_back(scopes_.declare(std::move(formal)));
    for (Variable formal : signature.results) body_.results.push_back(scopes_.declare(std::move(formal)));
    lexer_.next();
    while (!scopes_.is_empty()) statement();
    scopes_.finish();
    return std::move(body_);
  }

 private:
  void statement() {
    if (lexer_.at(Token::Kind::Dotted)) return directive();
    if (lexer_.at("{")) return scopes_.open(lexer_.next().text);
    if (lexer_.accept("}")) return scopes_.close();
    Instruction instruction{.location = location_};
    if (lexer_.accept("@")) instruction.guard = guard();
    const Token word = lexer_.expect(Token::Kind::Word, "an instruction");
    if (!instruction.guard && lexer_.accept(":")) return label(word.text);
    instruction.text = word.text;
    instruction.line = word.line;
    instruction.spelling = spelling(word.text);
    opcode_ = word.text;
    if (!lexer_.at(";")) instruction.operands = operands(0);
    if (!lexer_.accept(";")) lexer_.unexpected("',' or ';'");
    instruction.form = choose_form(module_, instruction);
    body_.instructions.push_back(std::move(instruction));
  }

  void directive() {
    if (lexer_.accept(".loc")) return location();
    if (skip_pragma(lexer_)) return;
    const std::string_view first = lexer_.peek().text;
    const Linkage linkage = parse_linkage(lexer_);
    if (lexer_.at(".func")) return skip_prototype();
    if (linkage > Linkage::Extern) lexer_.fail_at(first, "a function's variables cannot be " + quote(first));
    if (!at_variables(lexer_)) lexer_.unexpected("an instruction or a declaration");
    parse_variables(lexer_, module_, linkage, [&](Variable&& variable, std::optional<uint32_t> range) {
      if (variable.is_unsized() && variable.space != Space::Shared) {
        lexer_.fail_at(variable.place, quote(variable.name) + " needs a size");
      }
      check_variable(module_, variable);
      if (range) return scopes_.declare_range(std::move(variable), *range);
      scopes_.declare(std::move(variable));
    });
  }

  // The indexer has entered it among the module's functions.
  void skip_prototype() {
    while (!lexer_.at(";") && !lexer_.at("}")) lexer_.next();
    lexer_.expect(";");
  }

  Position source_position() {
    const auto file = uint32_t(parse_count(lexer_, "a file's number"));
    const auto line = uint32_t(parse_count(lexer_, "a line's number"));
    return {file, line, uint32_t(parse_count(lexer_, "a column's number"))};
  }

  void location() {
    const Position own = source_position();
    Location made{own[0], own[1]};
    if (lexer_.accept(",")) read_inlining(made);
    location_ = add_location(made);
    latest_at_[own] = location_;
  }

  uint32_t add_location(const Location& location) {
    body_.locations.push_back(location);
    return body_.locations.size() - 1;
  }

  void read_inlining(Location& location) {
    lexer_.expect("function_name");
    if (!lexer_.at(Token::Kind::Word) && !lexer_.at(Token::Kind::Dotted)) lexer_.unexpected("a label");
    location.function = lexer_.next().text;
    location.function_offset = parse_offset(lexer_);
    lexer_.expect(",");
    lexer_.expect("inlined_at");
    const Position caller = source_position();
    const auto known = latest_at_.find(caller);
    location.inlined_at = known != latest_at_.end() ? known->second : add_location({caller[0], caller[1]});
  }

  void label(std::string_view name) {
    const Label::Kind kind = lexer_.accept(".branchtargets")   ? Label::Kind::BranchTargets
                             : lexer_.accept(".calltargets")   ? Label::Kind::CallTargets
                             : lexer_.accept(".callprototype") ? Label::Kind::Prototype
                                                               : Label::Kind::Code;
    const uint32_t index = scopes_.define_label(name, kind);
    if (kind == Label::Kind::Code) return;
    if (kind == Label::Kind::Prototype) {
      parse_signature(lexer_, body_.labels[index].prototype, false);
      while (skip_function_hint(lexer_)) {
      }
    } else {
      do {
        targets(index);
      } while (lexer_.accept(","));
    }
    lexer_.expect(";");
  }

  // A name, or name<N>, in a list of labels or functions.
  void targets(uint32_t list) {
    const std::string_view place = lexer_.expect(Token::Kind::Word, "a name").text;
    const auto add = [&](std::string_view name) {
      const bool is_label = body_.labels[list].kind == Label::Kind::BranchTargets;
      const uint32_t target = is_label ? scopes_.use_label(name, place) : function(name, place);
      body_.labels[list].targets.push_back(target);
    };
    if (!lexer_.accept("<")) return add(place);
    const std::string_view number = lexer_.peek().text;
    const uint64_t count = parse_count(lexer_, "a count of targets", kMaxTargetsInRanges - targets_in_ranges_);
    if (count == 0) lexer_.fail_at(number, "a range needs at least one target");
    lexer_.expect(">");
    targets_in_ranges_ += count;
    for (uint64_t i = 0; i < count; ++i) add(fmt::format("{}{}", place, i));
  }

  uint32_t function(std::string_view name, std::string_view place) const {
    const auto found = module_.symbols.find(name);
    if (found == module_.symbols.end() || !found->second.is_function) {
      lexer_.fail_at(place, quote(name) + " is no function");
    }
    return found->second.index;
  }

  const Spelling* spelling(std::string_view opcode) {
    words_.assign(1, opcode);
    key_ = opcode;
    while (lexer_.at(Token::Kind::Dotted)) {
      if (words_.size() > kMaxSuffixes) lexer_.unexpected("an operand");
      words_.push_back(lexer_.next().text);
      key_ += words_.back();
    }
    if (const auto found = spellings_.find(key_); found != spellings_.end()) return found->second;
    const Spelling& spelling = body_.spellings.emplace_back(match_spelling(module_, words_));
    return spellings_[spelling.text] = &spelling;
  }

  Operand guard() {
    const bool inverted = lexer_.accept("!");
    Operand predicate = declared(lexer_.expect(Token::Kind::Word, "a predicate").text);
    if (predicate.type != Type::Pred) {
      lexer_.fail_at(predicate.text, quote(predicate.text) + " is no predicate");
    }
    predicate.inverted = inverted;
    return predicate;
  }

  std::vector<Operand> operands(unsigned depth) {
    std::vector<Operand> list;
    list.reserve(4);
    do {
      list.push_back(operand(depth));
      if (depth == 0 && lexer_.accept("|")) {
        Operand pair{.kind = Kind::Pair, .text = list.back().text, .elements = {list.back(), operand(1)}};
        list.back() = std::move(pair);
      }
    } while (lexer_.accept(","));
    return list;
  }

  static bool is_name(const Token& token) { return token.kind == Token::Kind::Word && token.text != "WARP_SZ"; }

  Operand operand(unsigned depth) {
    const Token first = lexer_.peek();
    if (is_name(first)) return named(depth);
    if (depth < 2 && lexer_.accept("{")) return enclosed(Kind::Vector, first.text, operands(2), "}");
    if (depth == 0 && lexer_.accept("[")) return address(first.text);
    if (depth == 0 && opcode_ == "call" && lexer_.accept("(")) {
      return enclosed(Kind::List, first.text, lexer_.at(")") ? std::vector<Operand>() : operands(1), ")");
    }
    if ((first.text == "!" || first.text == "-") && is_name(lexer_.peek_second())) {
      lexer_.next();
      Operand operand = named(depth);
      (first.text == "!" ? operand.inverted : operand.negated) = true;
      return operand;
    }
    return {.kind = Kind::Immediate, .value = parse_expression(lexer_), .text = first.text};
  }

  Operand enclosed(Kind kind, std::string_view place, std::vector<Operand> elements, std::string_view closer) {
    lexer_.expect(closer);
    return {.kind = kind, .text = place, .elements = std::move(elements)};
  }

  Operand address(std::string_view place) {
    Operand address{.kind = Kind::Address, .text = place, .elements = {operand(1)}};
    address.value.bits = parse_offset(lexer_);
    while (lexer_.accept(",")) address.elements.push_back(operand(1));
    lexer_.expect("]");
    lexer_.accept(".unified");
    return address;
  }

  Operand declared(std::string_view name) {
    std::optional<Operand> found = scopes_.find(name);
    if (!found) lexer_.fail_at(name, quote(name) + " is not declared");
    found->text = name;
    for (Operand& element : found->elements) element.text = name;
    return std::move(*found);
  }

  Operand named(unsigned depth) {
    const std::string_view name = lexer_.next().text;
    if (name == "_") return {.kind = Kind::Sink, .text = name};
    const bool may_be_label = depth == 0 && (opcode_ == "bra" || opcode_ == "brx" || opcode_ == "call");
    if (may_be_label && (opcode_ == "bra" || !scopes_.find(name))) {
      return {.kind = Kind::Label, .index = scopes_.use_label(name, name), .text = name};
    }
    Operand operand = declared(name);
    if (operand.kind == Kind::Vector && lexer_.at(Token::Kind::Dotted)) operand = component(operand);
    if (operand.kind == Kind::Register && lexer_.at(Token::Kind::Dotted)) {
      operand.selector = lexer_.next().text.substr(1);
    }
    if (depth != 0) return operand;
    if (operand.is_variable() && lexer_.at("[")) return array_element(std::move(operand));
    if (operand.is_variable() || operand.kind == Kind::Register) displace(operand);
    return operand;
  }

  void displace(Operand& operand) {
    operand.has_offset = lexer_.at("+");
    operand.value.bits = parse_offset(lexer_);
  }

  Operand component(const Operand& vector) {
    const std::string_view name = lexer_.peek().text;
    const size_t found = name.size() == 2 ? std::string_view("xyzwrgba").find(name[1]) : std::string_view::npos;
    if (found == std::string_view::npos || found % 4 >= vector.elements.size()) {
      lexer_.unexpected("a component of " + quote(vector.text));
    }
    lexer_.next();
    return vector.elements[found % 4];
  }

  // array[index] is an address in mov and cvta, and an access in ld and st. ptxas counts scalars, even in an array of
  // vectors.
  Operand array_element(Operand array) {
    const bool is_access = opcode_ == "ld" || opcode_ == "ldu" || opcode_ == "st";
    if (!is_access && opcode_ != "mov" && opcode_ != "cvta") lexer_.unexpected("',' or ';'");
    lexer_.next();
    if (is_name(lexer_.peek())) {
      array.elements.push_back(index_register());
    } else {
      const bool is_local = array.kind == Kind::LocalVariable;
      const Variable& variable = is_local ? body_.variables[array.index] : module_.variables[array.index];
      array.value.bits = parse_integer(lexer_) * bytes(variable.type);
    }
    lexer_.expect("]");
    return is_access ? Operand{.kind = Kind::Address, .text = array.text, .elements = {array}} : array;
  }

  Operand index_register() {
    Operand index = declared(lexer_.next().text);
    if ((index.kind != Kind::Register && index.kind != Kind::Special) || is_float(index.type) ||
        index.type == Type::Pred) {
      lexer_.fail_at(index.text, quote(index.text) + " is no integer register");
    }
    if (index.kind == Kind::Register) displace(index);
    return index;
  }

  const Module& module_;
  Lexer lexer_;
  Body body_;
  Scopes scopes_;
  std::unordered_map<std::string_view, const Spelling*> spellings_;
  std::vector<std::string_view> words_;
  std::string key_;
  std::string_view opcode_;
  std::map<Position, uint32_t> latest_at_;  // indexes of locations
  uint64_t targets_in_ranges_ = 0;
  uint32_t location_ = 0;
};

}  // namespace

Body parse_body(const Module& module, const Function& function) {
  if (!module.narrow_addresses.empty()) {
    module.text.fail_at(module.narrow_addresses, "'.address_size 32' is not supported", Failure::Unsupported);
  }
  if (const size_t at = module.maps_doubles ? function.body.find(".f64") : std::string_view::npos;
      at != std::string_view::npos) {
    module.text.fail_at(function.body.substr(at), "'.f64' under map_f64_to_f32 is not supported", Failure::Unsupported);
  }
  Body body = BodyParser(module, function).run(function.signature);
  check_body(module, function, body);
  return body;
}

}  // namespace softwarp::ptx
