#pragma once

#include <string>

#include "support/demangle.hpp"

namespace softwarp {

// A function's demangled name, cut to fit a line: without its parameters, and then its innermost template arguments.
std::string short_name(const std::string& symbol);
// Without return type, template arguments and parameters.
std::string base_name(const std::string& symbol);

// Whether a shell pattern matches a kernel's symbol, its demangled form, that without return type and parameters, one
// of the two names above, or the last without its namespaces.
bool matches_kernel(const std::string& pattern, const std::string& symbol);

}  // namespace softwarp
