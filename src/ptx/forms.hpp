// The table of forms.def, read into structures, and the matching of instructions against it.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/instruction.hpp"
#include "ptx/module.hpp"
#include "ptx/spelling.hpp"

namespace softwarp::ptx {

struct SuffixGroup {
  struct Choice {
    std::string_view word;
    uint32_t target;
  };
  std::vector<Choice> choices;
  bool is_optional = false;
};

struct OperandRule {
  enum class Shape : uint8_t { Scalar, Vector, Address, Texture, Label, Anything };
  static constexpr unsigned kAnyLength = UINT32_MAX;
  static constexpr unsigned kSuffixLength = UINT32_MAX - 1;

  Shape shape = Shape::Scalar;
  unsigned length = 0;  // of a vector, or of a texture's coordinates
  Type fixed_type = Type::B32;
  int type_suffix = -1;  // which of them gives the type, if one does
  bool is_wide = false;
  bool is_destination = false;
  bool may_be_sink = false;
  bool may_be_pair = false;
  bool may_be_negated = false;
  bool may_be_wider = false;
  bool may_be_symbol = false;
  bool may_have_selector = false;
  bool needs_register = false;
  bool needs_immediate = false;
  bool is_optional = false;
  std::string_view goes_with;  // a suffix
  std::string_view values;     // "4|8" or "0..15"

  Type type(const Spelling& spelling) const;
};

// sm_90a, for that very architecture, or sm_100f, for it and the later ones of its family.
struct SpecificTarget {
  uint32_t number;
  char suffix;
};

struct Form {
  std::string_view opcode;
  std::vector<SuffixGroup> groups;
  std::vector<OperandRule> operands;
  bool is_supported = false;
  std::string_view needs;
  uint32_t target = 0;
  std::vector<SpecificTarget> specific_targets;  // if there are any, the module's target must be among them
  uint32_t version = 0;
  // It is gone from modules that reach both of these.
  uint32_t before_target = 0;
  uint32_t before_version = 0;
};

// In the table's order.
std::span<const Form> forms();
std::span<const uint32_t> forms_of(std::string_view opcode);

// Finds the forms that an opcode and its suffixes, as they stand in the text, may be. Throws if there is none.
Spelling match_spelling(const Module& module, std::span<const std::string_view> words);
// Picks the one that the operands fit, or throws.
uint32_t choose_form(const Module& module, const Instruction& instruction);

// What is wrong with an instruction's operands as those of a form.
struct Mismatch {
  size_t progress;  // more for a form that is closer
  std::string_view place;
  std::string why;
};
std::optional<Mismatch> check_operands(const Form& form, const Instruction& instruction);

}  // namespace softwarp::ptx
