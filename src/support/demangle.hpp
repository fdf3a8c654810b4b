#pragma once

#include <string>

namespace softwarp {

// The C++ name that a symbol stands for, or the symbol itself if it is not mangled.
std::string demangle(const std::string& symbol);

}  // namespace softwarp
