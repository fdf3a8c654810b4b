#pragma once

#include <map>

#include "jit/emit/emitter.hpp"

namespace softwarp::jit {

// Writes an mma as calls of its exec::MmaSteps. Fragments stay in buffers for as long as the block needs them, so an
// operand that many products share is unpacked once, and a result goes on to the next product where it lies.
class MmaCalls {
 public:
  explicit MmaCalls(Emitter& e) : e_(e) {}

  bool takes(const ir::Inst& inst) const;
  void start_block(std::span<const Turn> turns);
  void write(const ir::Inst& inst, size_t turn);

 private:
  // What a buffer holds: registers, and the step that has unpacked them, if any.
  struct Contents {
    std::vector<ir::Value> registers;
    std::optional<Callee> unpacking;
    auto operator<=>(const Contents&) const = default;
  };
  struct Need {
    size_t last_turn = 0;
    llvm::Value* buffer = nullptr;
  };
  struct Buffer {
    llvm::Value* start;
    size_t registers;
    size_t busy_until;  // the first turn that may take it
  };

  static std::array<Contents, 3> operands(const ir::Inst& inst);
  llvm::Value* take_buffer(size_t registers, size_t turn, size_t last_turn);
  llvm::Value* place(const Contents& contents, size_t turn);

  Emitter& e_;
  std::map<Contents, Need> needs_;
  std::unordered_map<ir::Value, size_t> last_uses_;
  std::vector<Buffer> buffers_;
};

}  // namespace softwarp::jit
