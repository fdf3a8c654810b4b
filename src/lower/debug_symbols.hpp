// The names that lowering drops, for a debugger. Views point into the program's text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/ir.hpp"

namespace softwarp::lower {

struct DebugSymbols {
  struct Register {
    std::string name;  // empty for the upper half of a b128, and for one that only a vector's name reaches
    std::string_view type;
  };
  struct Function {
    std::string_view module_text;
    std::vector<Register> registers;     // which are the function's first variables
    std::vector<ir::NamedRange> locals;  // in its frame
  };

  std::vector<Function> functions;     // as in the unit
  std::vector<ir::NamedRange> shared;  // dynamic ones have no bytes
};

}  // namespace softwarp::lower
