#pragma once

#include <string>

#include "support/demangle.hpp"

namespace softwarp {

// Whether a shell pattern matches a kernel's symbol, its demangled form, or that without return type and parameters.
bool matches_kernel(const std::string& pattern, const std::string& symbol);

}  // namespace softwarp
