#include "interp/memory_access.hpp"

namespace softwarp::interp {

using exec::kWarpSize;

MemoryAccess::MemoryAccess(const exec::Step& step)
    : step(step), mode(step.inst.attribute.as<ir::Access>()), bytes(mode.bytes), lanes(taking_part(step)) {
  if (op() != ir::Op::Atomic) bytes *= op() == ir::Op::Load ? step.results.size() : step.args.size() - 2;
  if (is_shared() || mode.space == ir::Space::Local) {
    const auto* offsets = static_cast<const uint32_t*>(step.args[1]);
    const unsigned unused = is_shared() ? 8 : 0;  // as in exec::shared_pointer
    for (unsigned lane = 0; lane < kWarpSize; ++lane) addresses[lane] = int32_t(offsets[lane] << unused) >> unused;
  } else {
    std::memcpy(addresses, step.args[1], sizeof addresses);
  }
}

// What lies between two blocks' memories goes with the nearer.
MemoryAccess MemoryAccess::split_off_shared(exec::Block& block) {
  const uint64_t before = block.rank == 0 ? ir::kWindowBytes : ir::kWindowBytes / 2;
  const uint64_t after = block.rank + 1 == block.cluster->blocks().size() ? ir::kWindowBytes : ir::kWindowBytes / 2;
  MemoryAccess shared = *this;
  exec::Mask inside = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    shared.addresses[lane] -= reinterpret_cast<uint64_t>(block.shared);
    inside |= exec::Mask{shared.addresses[lane] + before < before + after} << lane;
  }
  shared.owner = &block;
  shared.mode.space = ir::Space::Shared;
  shared.lanes &= inside;
  lanes &= ~inside;
  return shared;
}

}  // namespace softwarp::interp
