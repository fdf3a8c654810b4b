#pragma once

#include <deque>

#include "ptx/instruction.hpp"
#include "ptx/module.hpp"
#include "ptx/spelling.hpp"

namespace softwarp::ptx {

struct Label {
  enum class Kind : uint8_t { Undefined, Code, BranchTargets, CallTargets, Prototype };
  Kind kind = Kind::Undefined;
  std::string name;
  std::string_view place;  // where it is first named
  bool is_used = false;
  uint32_t position = 0;          // of the instruction after a Code label
  std::vector<uint32_t> targets;  // Code labels, or the module's functions
  Signature prototype;
};

// What a .loc says.
struct Location {
  uint32_t file = 0;
  uint32_t line = 0;
  uint32_t inlined_at = 0;    // the index of an earlier one, or 0
  std::string_view function;  // if it is inlined: the label of that function's name, and an offset from it
  uint32_t function_offset = 0;
};

// A function's statements, checked against the table of forms. Scopes are gone, and so is what %r<N> never uses.
struct Body {
  std::vector<Type> registers;
  std::vector<Variable> variables;  // a kernel's parameters come first
  std::vector<Operand> parameters;  // what holds each of the signature's
  std::vector<Operand> results;
  std::vector<Label> labels;
  std::vector<Instruction> instructions;
  std::vector<Location> locations{Location{}};
  std::deque<Spelling> spellings;
};

Body parse_body(const Module& module, const Function& function);

}  // namespace softwarp::ptx
