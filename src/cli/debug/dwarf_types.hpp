#pragma once

#include <elfutils/libdw.h>

#include <optional>

#include "cli/debug/value.hpp"

namespace softwarp::cli {

// These look through an inlined or separately declared entry to its origin.
std::string name_of(Dwarf_Die die);
std::optional<uint64_t> number_of(Dwarf_Die die, unsigned attribute);
// Of a variable or a member. Types last as long as their Dwarf does.
TypePtr type_of(Dwarf_Die die);

std::vector<Dwarf_Die> children_of(Dwarf_Die die);

}  // namespace softwarp::cli
