// The syntax tree of an instruction, with its names resolved. Views point into the module's text.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ptx/types.hpp"

namespace softwarp::ptx {

struct Spelling;

// The value of a constant expression.
struct Constant {
  enum class Kind : uint8_t { Signed, Unsigned, Single, Double };
  Kind kind = Kind::Signed;
  uint64_t bits = 0;

  bool is_integer() const { return kind <= Kind::Unsigned; }
  // Its bits as an operand or initialiser of this type.
  uint64_t as(Type type) const;
};

struct Operand {
  enum class Kind : uint8_t {
    Register,        // index into Body::registers, plus value. A vector register comes as a Vector of these
    Special,         // index is a SpecialRegister, and value its component or number
    Immediate,       // value
    LocalVariable,   // index into Body::variables, plus value bytes, plus the elements[0] of array[register]
    ModuleVariable,  // likewise, into Module::variables
    Function,        // index into Module::functions
    Label,           // index into Body::labels
    Sink,            // _
    Vector,          // {elements}
    Pair,            // two elements: d|p
    Address,         // [element + value], or a texture's [elements]
    List,            // (elements), in a call
  };
  Kind kind = Kind::Immediate;
  Type type = Type::B32;    // of a Register or Special
  bool inverted = false;    // !p
  bool negated = false;     // -a
  bool has_offset = false;  // a+4
  uint32_t index = 0;
  Constant value;
  std::string_view text;      // its first word, for messages
  std::string_view selector;  // "b0" in %r.b0
  std::vector<Operand> elements;

  bool is_variable() const { return kind == Kind::LocalVariable || kind == Kind::ModuleVariable; }
  bool is_indexed_by_register() const { return is_variable() && !elements.empty(); }
};

struct Instruction {
  std::string_view text;               // the opcode, for its place
  const Spelling* spelling = nullptr;  // the opcode and suffixes
  uint32_t form = 0;                   // index into forms()
  uint32_t line = 0;
  uint32_t location = 0;  // index into Body::locations
  std::optional<Operand> guard;
  std::vector<Operand> operands;
};

}  // namespace softwarp::ptx
