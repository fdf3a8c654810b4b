#include "ptx/module.hpp"

#include <algorithm>
#include <charconv>

#include "ptx/debug_strings.hpp"
#include "ptx/declaration.hpp"
#include "ptx/expression.hpp"
#include "ptx/lapses/lapses.hpp"
#include "ptx/lapses/versions.hpp"
#include "ptx/limits.hpp"

namespace softwarp::ptx {
namespace {

class Indexer {
 public:
  explicit Indexer(Module& module) : module_(module), lexer_(module.text, module.text.content, 1) {}

  void run() {
    version();
    if (!lexer_.at(".target")) lexer_.unexpected("'.target'");
    while (!lexer_.at(Token::Kind::End)) {
      const Lexer start = lexer_;
      statement();
      rules_.check_statement(start, lexer_.peek().text.data());
    }
    for (const Lexer::Braces& body : declaring_bodies_) index_body(body);
    rules_.check_whole();
  }

 private:
  void version() {
    if (!lexer_.accept(".version")) lexer_.unexpected("'.version', with which PTX starts");
    const std::string_view text = lexer_.peek().text;
    const size_t dot = text.find('.');
    if (dot - 1 > 1 || dot + 2 != text.size() || text.find_first_not_of("0123456789.") != std::string_view::npos) {
      lexer_.unexpected("a version such as 8.3");
    }
    for (const char digit : lexer_.next().text) {
      if (digit != '.') module_.version = module_.version * 10 + (digit - '0');
    }
    check_version_number(module_, text);
  }

  void statement() {
    if (lexer_.accept(".target")) return target();
    if (lexer_.accept(".address_size")) return address_size();
    if (lexer_.accept(".file")) return file();
    if (lexer_.accept(".alias")) return alias();
    if (lexer_.accept(".section")) {
      const bool has_strings = !lexer_.at("{") && lexer_.next().text == ".debug_str";
      const std::string_view section = lexer_.skip_braces().text;
      if (has_strings) module_.debug_strings = section;
      return;
    }
    if (lexer_.accept(".nv_intermediate_source_section")) {  // cuTile's IR, for profilers
      lexer_.skip_braces();
      return;
    }
    if (lexer_.at("@") || lexer_.at(".loc")) return debug_line();
    if (skip_pragma(lexer_)) return;
    const Linkage linkage = parse_linkage(lexer_);
    if (lexer_.at(".entry") || lexer_.at(".func")) return function(linkage);
    if (!at_variables(lexer_)) lexer_.unexpected("a declaration");
    parse_variables(lexer_, module_, linkage, [&](Variable&& variable, std::optional<uint32_t> range) {
      if (!range) return declare(std::move(variable));
      for (uint32_t number = 0; number < *range; ++number) {
        Variable numbered = variable;
        numbered.name += std::to_string(number);
        declare(std::move(numbered));
      }
    });
  }

  void debug_line() {
    if (lexer_.accept("@") && !(lexer_.accept("@") && lexer_.at("DWARF"))) lexer_.unexpected("a declaration");
    lexer_.skip_line();
  }

  void target() {
    do {
      const std::string_view word = lexer_.expect(Token::Kind::Word, "a target such as sm_80").text;
      module_.is_for_debugging |= word == "debug";
      if (word == "debug" || word == "texmode_unified" || word == "texmode_independent") continue;
      if (word == "map_f64_to_f32") {
        module_.maps_doubles = true;
        continue;
      }
      const char* end = word.data() + word.size() - (word.ends_with('a') || word.ends_with('f'));
      uint16_t number = 0;
      if (!(word.starts_with("sm_") || word.starts_with("compute_")) ||
          std::from_chars(word.data() + word.find('_') + 1, end, number).ptr != end || number < 10) {
        lexer_.fail_at(word, quote(word) + " is no target");
      }
      if (number < module_.target) continue;
      module_.target = number;
      module_.target_suffix = word.ends_with('a') || word.ends_with('f') ? word.back() : '\0';
    } while (lexer_.accept(","));
    if (module_.target == 0) lexer_.unexpected("a target such as sm_80");
  }

  void address_size() {
    if (lexer_.at("32")) {
      module_.narrow_addresses = lexer_.next().text;
    } else if (!lexer_.accept("64")) {
      lexer_.unexpected("32 or 64");
    }
  }

  void file() {
    const auto number = uint32_t(parse_count(lexer_, "a file's number"));
    const std::string_view name = lexer_.expect(Token::Kind::String, "a file's name").text;
    module_.files[number] = unescape(name.substr(1, name.size() - 2));
    while (lexer_.accept(",")) parse_integer(lexer_);
  }

  uint32_t declared_function() {
    const std::string_view name = lexer_.peek().text;
    const auto found = module_.symbols.find(name);
    if (found == module_.symbols.end() || !found->second.is_function ||
        module_.functions[found->second.index].is_kernel) {
      lexer_.unexpected("a declared function");
    }
    lexer_.next();
    return found->second.index;
  }

  void alias() {
    const std::string_view place = lexer_.peek().text;
    Function& alias = module_.functions[declared_function()];
    lexer_.expect(",");
    const uint32_t aliasee = declared_function();
    lexer_.expect(";");
    if (!alias.body.empty() || alias.aliasee) defined_twice(place, place);
    if (!alias.signature.matches(module_.functions[aliasee].signature)) differs(place, place);
    alias.aliasee = aliasee;
  }

  // Gives their product.
  uint32_t dimensions(uint32_t (&sizes)[3]) {
    std::fill_n(sizes, 3, 1);
    unsigned count = 0;
    do {
      sizes[count] = uint32_t(parse_count(lexer_, "a size", 1 << 20));
    } while (++count < 3 && lexer_.accept(","));
    return uint32_t(std::min<uint64_t>(uint64_t{sizes[0]} * sizes[1] * sizes[2], UINT32_MAX));
  }

  bool launch_directive(Function& kernel) {
    const std::string_view directive = lexer_.peek().text;
    uint32_t sizes[3];
    if (lexer_.accept(".maxntid")) {
      kernel.max_threads = dimensions(sizes);
    } else if (lexer_.accept(".reqntid")) {
      dimensions(kernel.required_block);
    } else if (lexer_.accept(".reqnctapercluster")) {
      dimensions(kernel.required_cluster);
    } else if (lexer_.accept(".maxclusterrank")) {
      kernel.max_cluster_blocks = uint32_t(parse_count(lexer_, "a number", UINT32_MAX));
    } else if (lexer_.accept(".maxnreg")) {
      kernel.max_registers = uint32_t(parse_count(lexer_, "a number", UINT32_MAX));
    } else if (lexer_.accept(".minnctapersm")) {
      kernel.least_resident_blocks = uint32_t(parse_count(lexer_, "a number", UINT32_MAX));
    } else if (lexer_.accept(".explicitcluster")) {
      kernel.needs_cluster = true;
    } else if (lexer_.accept(".blocksareclusters")) {
      kernel.grid_counts_clusters = true;
    } else {
      return false;
    }
    if (kernel.max_cluster_blocks != 0 && kernel.required_cluster[0] != 0) {
      lexer_.fail_at(directive, "a kernel cannot have both .maxclusterrank and .reqnctapercluster");
    }
    if (kernel.max_threads != 0 && kernel.required_block[0] != 0) {
      lexer_.fail_at(directive, "a kernel cannot have both .maxntid and .reqntid");
    }
    return true;
  }

  // All that comes before the body.
  Function function_head(Linkage linkage) {
    Function function{.is_kernel = lexer_.next().text == ".entry", .linkage = linkage};
    parse_attributes(lexer_);
    function.name = parse_signature(lexer_, function.signature, function.is_kernel);
    while ((function.is_kernel && launch_directive(function)) || skip_function_hint(lexer_)) {
    }
    return function;
  }

  void function(Linkage linkage) {
    Function function = function_head(linkage);
    if (lexer_.at("{") && linkage != Linkage::Extern) {
      const Lexer::Braces body = lexer_.skip_braces();
      function.body = body.text;
      function.body_line = body.line;
      if (body.may_declare_symbols) declaring_bodies_.push_back(body);
    } else if (!lexer_.accept(";") && !lexer_.at(Token::Kind::Dotted)) {
      lexer_.unexpected(linkage == Linkage::Extern ? "';'" : "'{' or ';'");
    }
    declare(std::move(function));
  }

  void declare(Function&& function) {
    const auto [entry, is_new] = module_.symbols.try_emplace(function.name, true, module_.functions.size());
    const Symbol symbol = entry->second;
    if (is_new) return module_.functions.push_back(std::move(function));
    if (!symbol.is_function) differs(function.name, function.name);
    Function& earlier = module_.functions[symbol.index];
    if (earlier.is_kernel != function.is_kernel || !earlier.signature.matches(function.signature)) {
      differs(function.name, function.name);
    }
    rules_.check_redeclaration(earlier, function);
    if (function.body.empty()) return;
    if (!earlier.body.empty() || earlier.aliasee) defined_twice(function.name, function.name);
    if (function.linkage == Linkage::Internal && earlier.linkage != Linkage::Extern) function.linkage = earlier.linkage;
    earlier = std::move(function);
  }

  void declare(Variable&& variable) {
    if (variable.space == Space::Register || variable.space == Space::Param) {
      lexer_.fail_at(variable.place, quote(variable.name) + " cannot be declared outside a function");
    }
    const auto found = module_.symbols.find(variable.name);
    if (found == module_.symbols.end()) {
      const uint32_t index = add(std::move(variable));
      module_.symbols.try_emplace(module_.variables[index].name, false, index);
      return;
    }
    const Symbol symbol = found->second;
    if (symbol.is_function || module_.variables[symbol.index].space != variable.space) {
      differs(variable.place, variable.name);
    }
    rules_.check_redeclaration(module_.variables[symbol.index], variable);
    if (variable.linkage == Linkage::Extern) return;
    Variable& earlier = module_.variables[symbol.index];
    if (earlier.linkage != Linkage::Extern) defined_twice(variable.place, variable.name);
    module_.symbols.erase(found);  // its key is a view of the name that goes
    module_.initialized_bytes += variable.initial.size();
    earlier = std::move(variable);
    module_.symbols.emplace(earlier.name, symbol);
  }

  uint32_t add(Variable&& variable) {
    module_.initialized_bytes += variable.initial.size();
    if (module_.variables.size() == kMaxModuleVariables || module_.initialized_bytes > 2 * kMaxInitializedBytes) {
      lexer_.fail_at(variable.place,
                     fmt::format("the module is past the limit of {} variables with {} bytes of initial values",
                                 kMaxModuleVariables, kMaxInitializedBytes),
                     Failure::Limit);
    }
    module_.variables.push_back(std::move(variable));
    return uint32_t(module_.variables.size() - 1);
  }

  // Enters the functions and the .global and .const variables that a body declares, and checks nothing else.
  void index_body(const Lexer::Braces& body) {
    lexer_ = Lexer(module_.text, body.text, body.line);
    while (!lexer_.at(Token::Kind::End)) {
      // A state space is a suffix if a name or another suffix comes before it.
      const Token::Kind before = lexer_.next().kind;
      if (before == Token::Kind::Word || before == Token::Kind::Dotted) continue;
      while (inner_declaration()) {
      }
    }
  }

  bool inner_declaration() {
    const Linkage linkage = parse_linkage(lexer_);
    if (lexer_.at(".func")) {
      declare(function_head(linkage));
      lexer_.expect(";");
      return true;
    }
    if (!lexer_.at(".global") && !lexer_.at(".const")) return false;
    parse_variables(lexer_, module_, linkage, [&](Variable&& variable, std::optional<uint32_t> range) {
      const char* place = variable.place.data();
      if (!range) module_.statics[place] = add(std::move(variable));
    });
    return true;
  }

  [[noreturn]] void differs(std::string_view place, std::string_view name) const {
    lexer_.fail_at(place, quote(name) + " does not match its earlier declaration");
  }

  [[noreturn]] void defined_twice(std::string_view place, std::string_view name) const {
    lexer_.fail_at(place, quote(name) + " is defined twice");
  }

  Module& module_;
  Lexer lexer_;
  DeclarationRules rules_{module_};
  std::vector<Lexer::Braces> declaring_bodies_;
};

}  // namespace

void index_module(Module& module) {
  std::string_view& content = module.text.content;
  if (content.size() > kMaxModuleBytes) {
    fail(Failure::Limit, "{}: the module is past the limit of {} bytes", module.text.name, kMaxModuleBytes);
  }
  check_characters(module.text);
  if (content.starts_with("\xEF\xBB\xBF")) content.remove_prefix(3);
  while (content.ends_with('\0')) content.remove_suffix(1);
  Indexer(module).run();
}

std::vector<uint32_t> address_taken_functions(const Module& module) {
  std::vector<uint32_t> taken;
  for (const Variable& variable : module.variables) {
    for (const InitialAddress& address : variable.addresses) {
      if (address.symbol.is_function) taken.push_back(address.symbol.index);
    }
  }
  for (const Function& function : module.functions) {
    bool in_call = false;
    for (Lexer lexer(module.text, function.body, function.body_line); !lexer.at(Token::Kind::End);) {
      const Token token = lexer.next();
      in_call = token.text == "call" || (in_call && token.text != ";");
      if (in_call || token.kind != Token::Kind::Word) continue;
      const auto found = module.symbols.find(token.text);
      if (found != module.symbols.end() && found->second.is_function) taken.push_back(found->second.index);
    }
  }
  return taken;
}

}  // namespace softwarp::ptx
