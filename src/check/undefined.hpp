#pragma once

#include <array>
#include <optional>
#include <unordered_map>

#include "check/overlay.hpp"
#include "check/taint.hpp"
#include "check/unwritten.hpp"
#include "interp/memory_access.hpp"

namespace softwarp::check {

// Follows undefined values through memory, and reports those that reach a global store, an address or a branch.
class Undefined {
 public:
  struct BlockState {
    std::vector<WarpTaints> warps;
    std::optional<WrittenBytes> shared;
    std::unordered_map<uint64_t, Taint> stored;  // the bytes of shared and local memory that hold undefined bits
    // For each warp and byte of the kernel's frame, the lanes that have written it.
    std::vector<exec::Mask> local;

    void start(const ir::Function& function, const exec::Block& block);
  };

  Undefined(const ir::Function& function, Reporter& reporter, Overlay* overlay)
      : function_(function), reporter_(reporter), overlay_(overlay) {}

  // For the lanes that are in bounds. `is_written` says that all of their bytes are known to be.
  void access(BlockState& block, BlockState& owner, const interp::MemoryAccess& access, bool is_written);
  // For the routine Undefined.
  static void start_register(BlockState& block, const exec::Step& step);
  // Reports these lanes if an operand is undefined in them.
  void require(const BlockState& block, const exec::Step& step, size_t operand, exec::Mask lanes, const char* use);
  // Call when the kernel has freed memory.
  void forget() { written_.forget(); }

 private:
  WrittenBytes* written_bytes(const interp::MemoryAccess& access, uint64_t address);
  void access_local(BlockState& block, const interp::MemoryAccess& access, exec::Mask tainted);
  bool settle_at_once(const interp::MemoryAccess& access);
  void load(BlockState& block, const interp::MemoryAccess& access, unsigned lane, uint32_t unwritten);
  uint32_t store(BlockState& block, const interp::MemoryAccess& access, unsigned lane);
  void report(const exec::Step& step, unsigned lane, const Origin& origin, const char* use);

  const ir::Function& function_;
  Reporter& reporter_;
  BlockState* owner_ = nullptr;  // of the shared or local memory that the current access reaches
  Overlay* overlay_;
  WrittenCache written_;
};

}  // namespace softwarp::check
