#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "ptx/body.hpp"

namespace softwarp::ptx {

// The names that are visible at a point in a function. It enters registers, variables and labels into the body.
class Scopes {
 public:
  Scopes(const Module& module, Body& body) : module_(module), body_(body) {}

  void open(std::string_view place);
  void close();
  bool is_empty() const { return scopes_.empty(); }

  Operand declare(Variable&& variable);
  // name<count>, whose members come to be when they are first named.
  void declare_range(Variable&& variable, uint32_t count);
  // A register, variable, function or special register.
  std::optional<Operand> find(std::string_view name);

  // A label may be used before it is defined, so its index is final only after finish().
  uint32_t use_label(std::string_view name, std::string_view place);
  uint32_t define_label(std::string_view name, Label::Kind kind);
  void finish();

 private:
  struct Range {
    Variable kind;
    uint32_t count;
  };
  struct Scope {
    std::unordered_map<std::string_view, Operand> names;
    std::unordered_map<std::string_view, Range> ranges;
    std::unordered_map<std::string, uint32_t> labels;
  };

  Operand create(Variable&& variable);
  static const Range* find_range(const Scope& scope, std::string_view name);
  std::optional<Operand> find_special(std::string_view name) const;
  uint32_t label_in(Scope& scope, std::string_view name, std::string_view place);
  uint32_t resolve(uint32_t label);
  [[noreturn]] void declared_twice(std::string_view name) const;

  const Module& module_;
  Body& body_;
  std::vector<Scope> scopes_;
  std::vector<uint32_t> outer_labels_;  // for a label that its scope did not define, the one further out
};

}  // namespace softwarp::ptx
