#pragma once

#include <string>

namespace softwarp {

// A C++ name as its source spells it; any other name as it is.
std::string demangle(const std::string& name);

// Whether a shell pattern matches a kernel's symbol, its demangled form, or that without return type and parameters.
bool matches_kernel(const std::string& pattern, const std::string& symbol);

}  // namespace softwarp
