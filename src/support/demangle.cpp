#include "support/demangle.hpp"

#include <cxxabi.h>
#include <llvm/Demangle/Demangle.h>

#include <cstdlib>
#include <memory>

namespace softwarp {

std::string demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  using Text = std::unique_ptr<char, void (*)(void*)>;
  Text name(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  // GCC's refuses symbols of over 1,024 characters, as CUTLASS's are. LLVM's spells some names differently, and has no
  // limit on its recursion.
  constexpr size_t kLongest = 16 << 10;
  if (!name && symbol.size() <= kLongest) name.reset(llvm::itaniumDemangle(symbol));
  return name ? name.get() : symbol;
}

}  // namespace softwarp
