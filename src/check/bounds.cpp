#include "check/bounds.hpp"

namespace softwarp::check {

using ir::Space;

Bounds::Valid Bounds::find(const interp::MemoryAccess& access, uint64_t address) {
  const Space space = access.mode.space;
  if (space == Space::Local) return {space, 0, access.step.warp.block->local_bytes};
  for (const Valid& valid : recent_) {
    if (valid.space == space && address - valid.address < valid.bytes) return valid;
  }
  std::optional<Region> region = reporter_.nearest(space, address);
  // Compilers load the last parameter together with its padding.
  if (space == Space::Param) region->bytes = (region->bytes + 15) / 16 * 16;
  if (!region || region->is_freed || !region->holds(address, 1)) return {};
  return recent_[next_++ % recent_.size()] = {space, region->address, region->bytes};
}

exec::Mask Bounds::refuse(const interp::MemoryAccess& access) {
  exec::Mask refused = 0;
  Valid valid = find(access, access.addresses[std::countr_zero(access.lanes)]);
  if (access.lies_in(valid.address, valid.bytes)) return 0;
  for (const unsigned lane : exec::LanesOf(access.lanes)) {
    const uint64_t address = access.addresses[lane];
    if (address - valid.address >= valid.bytes) valid = find(access, address);
    const uint64_t offset = address - valid.address;
    if (offset < valid.bytes && offset + access.bytes <= valid.bytes && !(address & (access.bytes - 1))) continue;
    refused |= 1U << lane;
    report(access, lane);
  }
  return refused;
}

void Bounds::report(const interp::MemoryAccess& access, unsigned lane) {
  const uint64_t address = access.addresses[lane];
  const Space space = access.mode.space;
  const std::optional<Region> region = reporter_.nearest(space, address);
  Kind kind = Kind::OutOfBounds;
  std::string_view what = "access past the bounds of";
  if (region && region->is_freed && region->holds(address, 1)) {
    std::tie(kind, what) = std::pair(Kind::UseAfterFree, "access to freed");
  } else if (!region && space == Space::Global && subject_.memory.belongs_to_host(address)) {
    std::tie(kind, what) = std::pair(Kind::HostPointer, "host pointer used as");
  } else if (address % access.bytes) {
    std::tie(kind, what) = std::pair(Kind::Misaligned, "misaligned access to");
  }
  reporter_.add(kind, access.site(), 0, [&] {
    std::string note = reporter_.locate(space, address, access.bytes);
    if (kind == Kind::Misaligned) note += fmt::format(" It must be a multiple of {}.", access.bytes);
    if (kind == Kind::HostPointer) note += " It is in host memory that was neither registered nor allocated by CUDA.";
    const Thread thread = thread_of(access.step.warp, lane);
    return Finding(kind, fmt::format("{} {} memory", what, name_of(space)),
                   {reporter_.event(describe_access(access.op(), access.bytes), thread, access.site())}, note);
  });
}

}  // namespace softwarp::check
