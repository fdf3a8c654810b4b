// What C's operators do with values. Each throws if its operands don't suit it.
#pragma once

#include <string_view>

#include "cli/debug/value.hpp"

namespace softwarp::cli {

struct Cast {
  TypePtr type;
  unsigned stars = 0;
  std::optional<debug::Space> space;  // without, a pointer keeps its own
};

Value apply(char op, const Value& operand, const Memory& memory);
Value apply(std::string_view op, const Value& left, const Value& right, const Memory& memory);
Value apply(const Cast& cast, const Value& operand, const Memory& memory);

}  // namespace softwarp::cli
