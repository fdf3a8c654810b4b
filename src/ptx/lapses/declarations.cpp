#include <algorithm>

#include "ptx/lapses/lapses.hpp"
#include "ptx/lapses/versions.hpp"

namespace softwarp::ptx {
namespace {

enum Where : uint8_t { kOnKernels = 1, kOnFunctions = 2, kOnVariables = 4 };

struct Directive {
  std::string_view word;
  unsigned where;
  bool takes_positive_numbers = false;
};

constexpr Directive kDirectives[] = {
    {".maxntid", kOnKernels, true},      {".reqntid", kOnKernels, true},  {".maxnreg", kOnKernels, true},
    {".minnctapersm", kOnKernels, true}, {".maxclusterrank", kOnKernels}, {".ptr", kOnKernels},
    {".noreturn", kOnFunctions},         {".common", kOnVariables},
};

constexpr uint32_t kOldParameterBytes = 4352;

bool is_before(const Lexer& lexer, const char* end) {
  return !lexer.at(Token::Kind::End) && lexer.peek().text.data() < end;
}

bool are_alike(const Variable& a, const Variable& b) {
  return a.space == b.space && a.type == b.type && a.bytes == b.bytes && a.alignment == b.alignment;
}

}  // namespace

void check_characters(const Text& whole) {
  const std::string_view text = whole.content;
  if (!whole.on_lapse) return;
  unsigned char all = 0;
  for (const unsigned char c : text) all |= c;
  if (all < 0x80) return;
  const auto odd = std::ranges::find_if(text, [](unsigned char c) { return c >= 0x80; });
  whole.lapse_at(text.substr(odd - text.begin()),
                 "PTX is ASCII, also in comments and strings, and has no byte order mark");
}

void DeclarationRules::check_statement(Lexer lexer, const char* end) {
  if (!module_.text.on_lapse) return;
  const std::string_view first = lexer.peek().text;
  if (lexer.accept(".target")) return check_target(lexer, end);
  if (lexer.accept(".section")) return check_section(lexer, end);
  if (first == ".address_size" || first == ".file") {
    const std::string what = first == ".file" ? fmt::format(".file {}", lexer.peek_second().text) : std::string(first);
    if (!given_.insert(what).second) module_.text.lapse_at(first, quote(what) + " stands twice");
  } else if (first != "@" && first != ".loc") {
    check_words(lexer, end);
  }
}

void DeclarationRules::check_target(Lexer lexer, const char* end) {
  while (is_before(lexer, end)) {
    const std::string_view word = lexer.next().text;
    if (word.starts_with("sm_") || word.starts_with("compute_")) check_target_name(module_, word);
    if (word == "debug") debug_option_ = word;
    if (word == "map_f64_to_f32" && module_.target >= 13)
      module_.text.lapse_at(word, "map_f64_to_f32 is for targets before sm_13");
    if (!word.starts_with("texmode_")) continue;
    given_.emplace(word);
    if (given_.contains("texmode_unified") && given_.contains("texmode_independent"))
      module_.text.lapse_at(word, "a module has one texturing mode");
  }
}

// Only its start is read, since debug information may be most of a module.
void DeclarationRules::check_section(Lexer lexer, const char* end) {
  has_section_ = true;
  if (!lexer.at("{")) lexer.next();
  lexer.next();
  const bool is_label = lexer.at(Token::Kind::Word) && lexer.peek_second().text == ":";
  if (is_before(lexer, end) && !is_label && !lexer.at(Token::Kind::Dotted) && !lexer.at("}"))
    module_.text.lapse_at(lexer.peek().text, "a section holds labels and data, unlike " + quote(lexer.peek().text));
}

// Of a declaration, up to its body or initial values.
void DeclarationRules::check_words(Lexer lexer, const char* end) const {
  unsigned where = kOnVariables;
  std::string_view common;
  bool has_results = false;
  bool wants_positive = false;
  for (; is_before(lexer, end) && !lexer.at("{") && !lexer.at("="); lexer.next()) {
    const std::string_view word = lexer.peek().text;
    if (wants_positive && word == "0") module_.text.lapse_at(word, "this directive takes numbers above 0");
    if (!lexer.at(Token::Kind::Dotted)) continue;
    if (word == ".entry" || word == ".func") where = word == ".entry" ? kOnKernels : kOnFunctions;
    if (word == ".func") has_results = lexer.peek_second().text == "(";
    if (word == ".common") common = word;
    if (word == ".maxnctapersm" && module_.version > 20)
      module_.text.lapse_at(word, "'.maxnctapersm' is now '.minnctapersm'");
    check_age_of_word(module_, word);
    const Directive* directive = std::ranges::find(kDirectives, word, &Directive::word);
    const bool is_known = directive != std::end(kDirectives);
    wants_positive = is_known && directive->takes_positive_numbers;
    if (is_known && !(directive->where & where))
      module_.text.lapse_at(word, fmt::format("{} is only for {}", quote(word),
                                              directive->where == kOnKernels ? "kernels" : "functions"));
    if (word == ".noreturn" && has_results)
      module_.text.lapse_at(word, "a function that does not return has no results");
  }
  if (!common.empty() && where != kOnVariables) module_.text.lapse_at(common, "'.common' is only for variables");
}

void DeclarationRules::check_redeclaration(const Function& earlier, const Function& later) const {
  const Signature& a = earlier.signature;
  const Signature& b = later.signature;
  if (!std::ranges::equal(a.parameters, b.parameters, are_alike) ||
      !std::ranges::equal(a.results, b.results, are_alike))
    module_.text.lapse_at(later.name,
                          quote(later.name) + " has other types or alignments than in its earlier declaration");
  const bool keeps_linkage =
      later.linkage == earlier.linkage || (later.linkage == Linkage::Internal && earlier.linkage != Linkage::Extern);
  if (!keeps_linkage)
    module_.text.lapse_at(later.name, quote(later.name) + " has another linkage than in its earlier declaration");
}

void DeclarationRules::check_redeclaration(const Variable& earlier, const Variable& later) const {
  if (earlier.linkage == Linkage::Extern && later.linkage == Linkage::Internal)
    module_.text.lapse_at(later.place, quote(later.name) + " was declared .extern, so its definition must be .visible");
  if (!earlier.is_unsized() && !later.is_unsized() && earlier.bytes != later.bytes)
    module_.text.lapse_at(later.place, quote(later.name) + " has another size than in its earlier declaration");
}

void DeclarationRules::check_function(const Function& function) const {
  const Signature& signature = function.signature;
  uint64_t bytes = 0;
  for (const Variable& parameter : signature.parameters) {
    check_variable(module_, parameter);
    bytes = (bytes + parameter.alignment - 1) / parameter.alignment * parameter.alignment + parameter.bytes;
  }
  if (function.is_kernel && bytes > kOldParameterBytes)
    check_age(module_, function.name, fmt::format("a kernel with over {} bytes of parameters", kOldParameterBytes), 81,
              70);
  if (std::ranges::count(signature.results, Space::Param, &Variable::space) > 1)
    module_.text.lapse_at(function.name, quote(function.name) + " returns more than one .param");
}

void DeclarationRules::check_whole() const {
  if (!module_.text.on_lapse) return;
  if (!debug_option_.empty() && !has_section_)
    module_.text.lapse_at(debug_option_, "a module for debugging needs its debug sections");
  for (const Function& function : module_.functions) check_function(function);
  for (const Variable& variable : module_.variables) {
    check_variable(module_, variable);
    if (variable.type == Type::Sampler && !given_.contains("texmode_independent"))
      module_.text.lapse_at(variable.place, "a .samplerref needs the target option texmode_independent");
  }
}

void check_variable(const Module& module, const Variable& variable) {
  const auto lapse = [&](std::string_view why) {
    module.text.lapse_at(variable.place, fmt::format("{} {}", quote(variable.name), why));
  };
  if (variable.name == "WARP_SZ") lapse("is a reserved name");
  if (variable.vector_length > 1 && variable.space == Space::Param) lapse("is a vector, which a .param cannot be");
  if (variable.element_bytes() > 16 && module.target < 100) lapse("is a vector of over 128 bits");
  if (variable.linkage == Linkage::Common && variable.space != Space::Global)
    lapse("is .common, so it must be .global");
  if (variable.type == Type::B128) check_age(module, variable.place, "'.b128'", 83, 70);
  for (const InitialAddress& address : variable.addresses) {
    if (address.bytes == 1) check_age(module, address.place, "a mask", 71);
  }
}

}  // namespace softwarp::ptx
