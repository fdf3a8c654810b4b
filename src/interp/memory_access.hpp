// A load, store or atomic, as observers like to see it.
#pragma once

#include "exec/cluster.hpp"
#include "exec/observer.hpp"

namespace softwarp::interp {

struct MemoryAccess {
  const exec::Step& step;
  ir::Access mode;  // its space is never Generic
  unsigned bytes;   // for each lane
  exec::Mask lanes;
  uint64_t addresses[exec::kWarpSize];   // shared and local ones are sign-extended offsets
  exec::Block* owner = step.warp.block;  // of the shared memory, which may be another block of the cluster

  // Takes all of the lanes whose predicate is set, and leaves a generic space as it is.
  explicit MemoryAccess(const exec::Step& step);

  ir::Op op() const { return step.inst.op; }
  uint32_t site() const { return step.inst.site; }
  bool is_shared() const { return mode.space == ir::Space::Shared; }
  // Not for local memory.
  const std::byte* pointer(uint64_t address) const {
    return is_shared() ? owner->shared + address : reinterpret_cast<const std::byte*>(address);
  }
  // Where all 32 lanes take part and lie side by side, in order.
  bool is_dense() const {
    uint64_t strays = ~lanes;
    for (unsigned lane = 1; lane < exec::kWarpSize; ++lane) strays |= addresses[lane] - addresses[lane - 1] - bytes;
    return !strays;
  }
  // Whether the lanes all lie in a range, aligned. Lanes that take no part count too, which makes it quick.
  bool lies_in(uint64_t first, uint64_t size) const {
    uint64_t signs = size - bytes;
    uint64_t bits = 0;
    for (const uint64_t address : addresses) {
      signs |= (address - first) | (size - bytes - (address - first));
      bits |= address;
    }
    return !(signs >> 63) && !(bits & (bytes - 1));
  }
  // Of a generic access: takes out and returns the part in a block's shared memory.
  MemoryAccess split_off_shared(exec::Block& block);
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
    for (exec::Block* block : step.warp.block->cluster->blocks()) {
      if (MemoryAccess shared = access.split_off_shared(*block); shared.lanes) visit(shared);
    }
    access.mode.space = ir::Space::Global;
  }
  if (access.lanes) visit(access);
}

}  // namespace softwarp::interp
