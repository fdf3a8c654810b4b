// Any text is either refused with an Error that blames it, or lowered to IR that the verifier and the passes accept.
#include "ir/passes/passes.hpp"
#include "ir/verify.hpp"
#include "lower/program.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace softwarp;
  try {
    const lower::Program program({{"input.ptx", std::string(data, data + size)}});
    for (size_t kernel = 0; kernel < program.kernels().size(); ++kernel) {
      const bool observed = size % 2 == 0;
      ir::Unit unit = program.lower(kernel, {.observed = observed, .variable_precision = size % 8 == 1});
      ir::verify(unit);
      ir::prepare(unit, observed);
    }
    program.validate();
  } catch (const Error& error) {
    if (error.failure() == Failure::Internal) throw;
  }
  return 0;
}
