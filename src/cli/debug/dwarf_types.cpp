#include "cli/debug/dwarf_types.hpp"

#include <dwarf.h>

#include <algorithm>

namespace softwarp::cli {
namespace {

using Kind = Type::Kind;

// NVIDIA's values of DW_AT_address_class.
constexpr uint64_t kLocalClass = 6;
constexpr uint64_t kSharedClass = 8;
constexpr unsigned kMaxDepth = 32;

std::optional<Dwarf_Die> referenced_type(Dwarf_Die die) {
  Dwarf_Attribute attribute;
  if (!dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &attribute), &die)) return std::nullopt;
  return die;
}

std::string spelling(std::optional<Dwarf_Die> die, unsigned depth = 0) {
  if (!die || depth > kMaxDepth) return "void";
  const auto inner = [&] { return spelling(referenced_type(*die), depth + 1); };
  switch (dwarf_tag(&*die)) {
    case DW_TAG_pointer_type: return inner() + " *";
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type: return inner() + " &";
    case DW_TAG_array_type: return inner() + "[]";
    case DW_TAG_const_type: return "const " + inner();
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type: return inner();
    default: return name_of(*die).empty() ? "{...}" : name_of(*die);
  }
}

Kind kind_of_base(Dwarf_Die die) {
  switch (number_of(die, DW_AT_encoding).value_or(0)) {
    case DW_ATE_boolean: return Kind::Bool;
    case DW_ATE_float: return Kind::Float;
    case DW_ATE_signed:
    case DW_ATE_signed_char: return Kind::Signed;
    default: return Kind::Unsigned;
  }
}

uint64_t offset_of(Dwarf_Die member) {
  Dwarf_Attribute attribute;
  Dwarf_Op* steps = nullptr;
  size_t count = 0;
  if (dwarf_getlocation(dwarf_attr(&member, DW_AT_data_member_location, &attribute), &steps, &count) != 0) return 0;
  return count ? steps[0].number : 0;
}

TypePtr convert(std::optional<Dwarf_Die> die, unsigned depth);

Type::Member member(Dwarf_Die die, unsigned depth) {
  Type::Member made{name_of(die), convert(referenced_type(die), depth), offset_of(die)};
  made.bits = std::min<uint64_t>(number_of(die, DW_AT_bit_size).value_or(0), 64);
  const uint64_t unit_bits = 8 * std::max<uint64_t>(made.type->bytes, 1);
  if (const auto from_start = number_of(die, DW_AT_data_bit_offset)) {
    made.offset = *from_start / unit_bits * unit_bits / 8;
    made.first_bit = *from_start % unit_bits;
  } else if (const auto from_top = number_of(die, DW_AT_bit_offset)) {
    made.first_bit = (unit_bits - *from_top - made.bits) % 64;
  }
  return made;
}

TypePtr array(Dwarf_Die die, unsigned depth) {
  TypePtr type = convert(referenced_type(die), depth);
  const std::vector<Dwarf_Die> ranges = children_of(die);
  std::for_each(ranges.rbegin(), ranges.rend(), [&](Dwarf_Die range) {
    const std::optional<uint64_t> last = number_of(range, DW_AT_upper_bound);
    type = array_of(type, number_of(range, DW_AT_count).value_or(last ? *last + 1 : 0) & INT32_MAX);
  });
  return type;
}

TypePtr convert(std::optional<Dwarf_Die> die, unsigned depth) {
  if (!die || ++depth > kMaxDepth) return builtin_type("void");
  Type type{.name = spelling(die), .bytes = number_of(*die, DW_AT_byte_size).value_or(0)};
  switch (const int tag = dwarf_tag(&*die)) {
    case DW_TAG_array_type: return array(*die, depth);
    case DW_TAG_base_type: type.kind = kind_of_base(*die); break;
    case DW_TAG_enumeration_type:
      type.kind = Kind::Signed;
      for (const Dwarf_Die each : children_of(*die))
        type.enumerators.emplace_back(number_of(each, DW_AT_const_value).value_or(0), name_of(each));
      break;
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
      type.kind = Kind::Pointer;
      type.bytes = 8;
      type.target = [target = referenced_type(*die)] { return convert(target, 0); };
      type.is_reference = tag != DW_TAG_pointer_type;
      if (number_of(*die, DW_AT_address_class) == kSharedClass) type.space = debug::Space::Shared;
      if (number_of(*die, DW_AT_address_class) == kLocalClass) type.space = debug::Space::Local;
      break;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
      if (type.name == "__half" || type.name == "__nv_bfloat16") return builtin_type(type.name);
      type.kind = Kind::Struct;
      for (Dwarf_Die each : children_of(*die)) {
        const bool is_stored = dwarf_tag(&each) == DW_TAG_member && !dwarf_hasattr(&each, DW_AT_declaration);
        if (is_stored || dwarf_tag(&each) == DW_TAG_inheritance) type.members.push_back(member(each, depth));
      }
      break;
    default: return convert(referenced_type(*die), depth);
  }
  return std::make_shared<Type>(std::move(type));
}

}  // namespace

std::string name_of(Dwarf_Die die) {
  const char* name = dwarf_diename(&die);
  return name ? name : "";
}

std::optional<uint64_t> number_of(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute found;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&die, attribute, &found), &number) != 0) return std::nullopt;
  return number;
}

TypePtr type_of(Dwarf_Die die) { return convert(referenced_type(die), 0); }

std::vector<Dwarf_Die> children_of(Dwarf_Die die) {
  std::vector<Dwarf_Die> children;
  for (int status = dwarf_child(&die, &die); status == 0; status = dwarf_siblingof(&die, &die)) children.push_back(die);
  return children;
}

}  // namespace softwarp::cli
