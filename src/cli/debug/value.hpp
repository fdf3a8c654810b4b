// Typed values in a stopped kernel, and their text.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "debug/protocol.hpp"

namespace softwarp::cli {

using debug::Bytes;
using debug::Place;

struct Type;
using TypePtr = std::shared_ptr<const Type>;

struct Type {
  enum class Kind : uint8_t { Void, Bool, Signed, Unsigned, Float, BFloat, Pointer, Array, Struct };
  struct Member {
    std::string name;  // empty for a base class, or an anonymous struct or union
    TypePtr type;
    uint64_t offset = 0;
    uint32_t first_bit = 0;
    uint32_t bits = 0;  // of a bit field
  };

  Kind kind = Kind::Void;
  std::string name;
  uint64_t bytes = 0;
  std::function<TypePtr()> target;  // of a pointer or an array; made late, since a struct may point to itself
  debug::Space space{};             // that a pointer points into
  bool is_reference = false;
  std::vector<Member> members;
  std::vector<std::pair<int64_t, std::string>> enumerators;

  bool is_real() const { return kind == Kind::Float || kind == Kind::BFloat; }
  bool is_aggregate() const { return kind == Kind::Array || kind == Kind::Struct; }
};

// By its name in C or in PTX, such as "unsigned long" or "f32". Null if there is none.
TypePtr builtin_type(std::string_view name);
TypePtr pointer_to(const TypePtr& target, debug::Space space);
TypePtr array_of(const TypePtr& element, uint64_t count);

class Memory {
 public:
  // Throws if the bytes are not there.
  virtual Bytes read(Place place, uint64_t count) const = 0;

 protected:
  ~Memory() = default;
};

struct Value {
  TypePtr type;
  std::optional<Place> place;
  Bytes bytes;          // if it has no place
  std::string absence;  // why it has neither

  static Value of_bits(const TypePtr& type, uint64_t bits);
  static Value of_real(const TypePtr& type, double number);
};

// These throw if the value is absent or of the wrong kind.
Bytes bytes_of(const Value& value, const Memory& memory);
uint64_t integer_of(const Value& value, const Memory& memory);  // sign-extended
double real_of(const Value& value, const Memory& memory);
Value element_of(const Value& array_or_pointer, int64_t index, const Memory& memory);
Value member_of(const Value& whole, const Type::Member& member, const Memory& memory);
// What a reference refers to, or else the value itself.
Value referent(const Value& value, const Memory& memory);

enum class Radix : uint8_t { Natural, Hexadecimal };
// As gdb prints it. What cannot be read says so in angle brackets.
std::string format(const Value& value, const Memory& memory, Radix radix = Radix::Natural);

}  // namespace softwarp::cli
