// The rules of ptxas that Softwarp has no need of. Each that is broken goes to Text::lapse_at. They are tested on what
// has been parsed without error, and only if the text has someone to tell.
#pragma once

#include <set>

#include "ptx/body.hpp"

namespace softwarp::ptx {

// Follows the indexing of a module.
class DeclarationRules {
 public:
  explicit DeclarationRules(const Module& module) : module_(module) {}

  // `lexer` stands where a statement started, and `end` where the next does.
  void check_statement(Lexer lexer, const char* end);
  void check_redeclaration(const Function& earlier, const Function& later) const;
  void check_redeclaration(const Variable& earlier, const Variable& later) const;
  void check_whole() const;

 private:
  void check_target(Lexer lexer, const char* end);
  void check_section(Lexer lexer, const char* end);
  void check_words(Lexer lexer, const char* end) const;
  void check_function(const Function& function) const;

  const Module& module_;
  std::set<std::string> given_;  // what may stand only once
  std::string_view debug_option_;
  bool has_section_ = false;
};

void check_characters(const Text& text);
void check_variable(const Module& module, const Variable& variable);
void check_body(const Module& module, const Function& function, const Body& body);

}  // namespace softwarp::ptx
