#include "cli/debug/value.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "support/error.hpp"
#include "support/small_float.hpp"

namespace softwarp::cli {
namespace {

using Kind = Type::Kind;

struct Builtin {
  Kind kind;
  uint8_t bytes;
  std::array<std::string_view, 5> names;
};

constexpr Builtin kBuiltins[] = {
    {Kind::Void, 1, {"void"}},
    {Kind::Bool, 1, {"bool", "pred"}},
    {Kind::Signed, 1, {"char", "signed char", "int8_t", "s8"}},
    {Kind::Signed, 2, {"short", "int16_t", "s16"}},
    {Kind::Signed, 4, {"int", "int32_t", "s32"}},
    {Kind::Signed, 8, {"long", "long long", "int64_t", "s64"}},
    {Kind::Unsigned, 1, {"unsigned char", "uint8_t", "u8", "b8"}},
    {Kind::Unsigned, 2, {"unsigned short", "uint16_t", "u16", "b16"}},
    {Kind::Unsigned, 4, {"unsigned int", "unsigned", "uint32_t", "u32", "b32"}},
    {Kind::Unsigned, 8, {"unsigned long", "unsigned long long", "uint64_t", "u64", "b64"}},
    {Kind::Float, 2, {"half", "__half", "f16"}},
    {Kind::BFloat, 2, {"bfloat16", "__nv_bfloat16", "bf16"}},
    {Kind::Float, 4, {"float", "f32"}},
    {Kind::Float, 8, {"double", "f64"}},
};

uint64_t raw_bits(const Value& value, const Memory& memory) {
  if (value.type->is_aggregate() || value.type->kind == Kind::Void || value.type->bytes > 8)
    fail(Failure::InvalidInput, "a value of type {} is no number", value.type->name);
  const Bytes bytes = bytes_of(value, memory);
  uint64_t bits = 0;
  std::memcpy(&bits, bytes.data(), bytes.size());
  return bits;
}

uint64_t extended(uint64_t bits, unsigned width, bool is_signed) {
  const unsigned spare = 64 - width;
  return is_signed ? uint64_t(int64_t(bits << spare) >> spare) : bits << spare >> spare;
}

Value part_of(const Value& whole, const TypePtr& type, uint64_t offset) {
  if (whole.place) return {type, Place{whole.place->space, whole.place->address + offset}};
  if (!whole.absence.empty()) return {.type = type, .absence = whole.absence};
  if (offset > whole.bytes.size() || type->bytes > whole.bytes.size() - offset)
    fail(Failure::InvalidInput, "that lies outside the {}", whole.type->name);
  const auto first = whole.bytes.begin() + ptrdiff_t(offset);
  return {.type = type, .bytes = {first, first + ptrdiff_t(type->bytes)}};
}

class Formatter {
 public:
  Formatter(const Memory& memory, Radix radix) : memory_(memory), radix_(radix) {}

  std::string run(const Value& value) {
    if (!value.absence.empty()) return "<" + value.absence + ">";
    try {
      if (value.type->is_reference) return run(referent(value, memory_));
      if (value.type->kind == Kind::Struct) return members(value);
      return value.type->kind == Kind::Array ? elements(value) : scalar(value);
    } catch (const Error& error) {
      budget_ = 0;
      return fmt::format("<{}>", error.what());
    }
  }

 private:
  std::string members(const Value& value) {
    std::string text;
    for (const Type::Member& member : value.type->members) {
      text += text.empty() ? "" : ", ";
      text += (member.name.empty() ? "" : member.name + " = ") + run(member_of(value, member, memory_));
    }
    return "{" + text + "}";
  }

  std::string elements(const Value& value) {
    const uint64_t count = value.type->bytes / std::max<uint64_t>(value.type->target()->bytes, 1);
    std::string text;
    for (uint64_t i = 0; i < count; ++i) {
      if (budget_ <= 0) return "{" + text + "...}";
      --budget_;
      text += (i ? ", " : "") + run(element_of(value, int64_t(i), memory_));
    }
    return "{" + text + "}";
  }

  std::string scalar(const Value& value) const {
    const Type& type = *value.type;
    const uint64_t bits = raw_bits(value, memory_);
    if (radix_ == Radix::Hexadecimal) return fmt::format("{:#x}", bits);
    if (type.kind == Kind::Pointer) return fmt::format("({}) {:#x}", type.name, bits);
    if (type.kind == Kind::Bool) return bits ? "true" : "false";
    if (type.is_real()) {
      const double number = real_of(value, memory_);
      return type.bytes == 8 ? fmt::format("{}", number) : fmt::format("{}", float(number));
    }
    const auto number = int64_t(integer_of(value, memory_));
    for (const auto& [each, name] : type.enumerators) {
      if (each == number) return name;
    }
    return type.kind == Kind::Signed ? std::to_string(number) : std::to_string(bits);
  }

  const Memory& memory_;
  const Radix radix_;
  int budget_ = 200;  // of elements
};

}  // namespace

TypePtr builtin_type(std::string_view name) {
  for (const auto& [kind, bytes, names] : kBuiltins) {
    if (!name.empty() && std::ranges::count(names, name))
      return std::make_shared<Type>(Type{kind, std::string(names[0]), bytes});
  }
  return nullptr;
}

TypePtr pointer_to(const TypePtr& target, debug::Space space) {
  const char* const qualifier = space == debug::Space::Shared  ? "shared "
                                : space == debug::Space::Local ? "local "
                                                               : "";
  return std::make_shared<Type>(
      Type{Kind::Pointer, qualifier + target->name + " *", 8, [target] { return target; }, space});
}

TypePtr array_of(const TypePtr& element, uint64_t count) {
  std::string name = element->name;
  name.insert(std::min(name.find('['), name.size()), fmt::format("[{}]", count));
  return std::make_shared<Type>(Type{Kind::Array, name, element->bytes * count, [element] { return element; }});
}

Value Value::of_bits(const TypePtr& type, uint64_t bits) {
  Value value{.type = type, .bytes = Bytes(type->bytes)};
  std::memcpy(value.bytes.data(), &bits, std::min<size_t>(type->bytes, sizeof bits));
  return value;
}

Value Value::of_real(const TypePtr& type, double number) {
  if (type->bytes == 2) return of_bits(type, (type->kind == Kind::BFloat ? kBrain : kHalf).encode(number));
  return of_bits(type, type->bytes == 4 ? std::bit_cast<uint32_t>(float(number)) : std::bit_cast<uint64_t>(number));
}

Bytes bytes_of(const Value& value, const Memory& memory) {
  if (!value.absence.empty()) fail(Failure::InvalidInput, "the value is {}", value.absence);
  return value.place ? memory.read(*value.place, value.type->bytes) : value.bytes;
}

uint64_t integer_of(const Value& value, const Memory& memory) {
  if (!value.type->is_real())
    return extended(raw_bits(value, memory), 8 * std::max<uint64_t>(value.type->bytes, 1),
                    value.type->kind == Kind::Signed);
  const double number = real_of(value, memory);
  return std::abs(number) < 0x1p63 ? uint64_t(int64_t(number)) : 0;
}

double real_of(const Value& value, const Memory& memory) {
  const Type& type = *value.type;
  if (type.kind == Kind::Signed) return double(int64_t(integer_of(value, memory)));
  const uint64_t bits = raw_bits(value, memory);
  if (!type.is_real()) return double(bits);
  if (type.bytes == 2) return (type.kind == Kind::BFloat ? kBrain : kHalf).decode(uint32_t(bits));
  return type.bytes == 4 ? std::bit_cast<float>(uint32_t(bits)) : std::bit_cast<double>(bits);
}

Value element_of(const Value& array_or_pointer, int64_t index, const Memory& memory) {
  const Type& type = *array_or_pointer.type;
  if (!type.target) fail(Failure::InvalidInput, "a value of type {} is no array or pointer", type.name);
  const TypePtr element = type.target();
  if (element->kind == Kind::Void) fail(Failure::InvalidInput, "cast the {} first, as in (float*)", type.name);
  const uint64_t offset = index * element->bytes;
  if (type.kind == Kind::Array) return part_of(array_or_pointer, element, offset);
  return {element, Place{type.space, raw_bits(array_or_pointer, memory) + offset}};
}

Value member_of(const Value& whole, const Type::Member& member, const Memory& memory) {
  Value part = part_of(whole, member.type, member.offset);
  if (!member.bits || !part.absence.empty()) return part;
  return Value::of_bits(member.type, extended(raw_bits(part, memory) >> member.first_bit, member.bits,
                                              member.type->kind == Kind::Signed));
}

Value referent(const Value& value, const Memory& memory) {
  return value.type->is_reference && value.absence.empty() ? element_of(value, 0, memory) : value;
}

std::string format(const Value& value, const Memory& memory, Radix radix) {
  return Formatter(memory, radix).run(value);
}

}  // namespace softwarp::cli
