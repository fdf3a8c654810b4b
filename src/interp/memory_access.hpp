// A load, store or atomic, as observers like to see it.
#pragma once

#include "exec/observer.hpp"

namespace softwarp::interp {

struct MemoryAccess {
  const exec::Step& step;
  ir::Access mode;  // its space is never Generic
  unsigned bytes;   // for each lane
  exec::Mask lanes;
  uint64_t addresses[exec::kWarpSize];  // shared and local ones are sign-extended offsets

  // Takes all of the lanes whose predicate is set, and leaves a generic space as it is.
  explicit MemoryAccess(const exec::Step& step);

  ir::Op op() const { return step.inst.op; }
  uint32_t site() const { return step.inst.site; }
  bool is_shared() const { return mode.space == ir::Space::Shared; }
  // Not for local memory.
  const std::byte* pointer(uint64_t address) const {
    return is_shared() ? step.warp.block->shared + address : reinterpret_cast<const std::byte*>(address);
  }
  // Of a generic access: makes this the global part, and returns the part in shared memory.
  MemoryAccess split_off_shared();
};

inline bool is_access(const ir::Inst& inst) {
  return inst.op == ir::Op::Load || inst.op == ir::Op::Store || inst.op == ir::Op::Atomic;
}

// The running lanes whose first operand, a predicate, is set.
inline exec::Mask taking_part(const exec::Step& step) {
  return step.lanes & *static_cast<const exec::Mask*>(step.args[0]);
}

// Calls visit(MemoryAccess&) for each space that an access reaches.
template <typename Visit>
void for_each_space(const exec::Step& step, Visit visit) {
  if (!taking_part(step)) return;
  MemoryAccess access(step);
  if (access.mode.space == ir::Space::Generic) {
    if (MemoryAccess shared = access.split_off_shared(); shared.lanes) visit(shared);
  }
  if (access.lanes) visit(access);
}

}  // namespace softwarp::interp
