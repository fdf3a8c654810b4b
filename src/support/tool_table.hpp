#pragma once

#include <array>
#include <string>
#include <string_view>

namespace softwarp {

// What the softwarp command asks of its own libcuda beyond the driver API, so that it needs no second copy of LLVM.
// cuGetExportTable gives it for this identifier. The two are built together: it is no public interface.
constexpr std::string_view kToolTableId = "softwarp-tools-1";

struct ToolTable {
  // A CUfunction's machine code for blocks of this shape. Returns a CUresult.
  int (*assembly)(void* function, std::array<unsigned, 3> block, std::string* text);
  // The same for its IR after each run of one of the JIT's passes.
  int (*ir_after)(void* function, std::array<unsigned, 3> block, std::string_view pass, std::string* text);
};

}  // namespace softwarp
