#include "support/error.hpp"

#include <cstdio>

namespace softwarp {

void report(std::string_view message) { std::fputs(fmt::format("softwarp: {}\n", message).c_str(), stderr); }

}  // namespace softwarp
