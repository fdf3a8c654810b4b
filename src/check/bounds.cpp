#include "check/bounds.hpp"

#include "check/launch_state.hpp"
#include "check/unwritten.hpp"

namespace softwarp::check {

using ir::Space;

const Bounds::Valid& Bounds::search(const interp::MemoryAccess& access, uint64_t address) {
  static constexpr Valid kNowhere;
  const Space space = access.mode.space;
  uint8_t& guess = guesses_[access.site() % guesses_.size()];
  for (size_t i = 0; i < recent_.size(); ++i) {
    if (recent_[i].space != space || address - recent_[i].address >= recent_[i].bytes) continue;
    guess = i;
    return recent_[i];
  }
  std::optional<Region> region = launch_.reporter.nearest(space, address);
  if (space == Space::Local) region->bytes = access.step.warp.block->local_bytes;
  // Compilers load the last parameter together with its padding.
  if (space == Space::Param) region->bytes = (region->bytes + 15) / 16 * 16;
  if (!region || region->is_freed || !region->holds(address, 1)) return kNowhere;
  guess = next_++ % recent_.size();
  const bool is_global = space == Space::Global;
  return recent_[guess] = {space,
                           launch_.may_read(*region),
                           launch_.may_write(*region),
                           region->is_host_visible,
                           region->address,
                           region->bytes,
                           is_global ? written_end(*region) : 0};
}

exec::Mask Bounds::refuse_outside(const interp::MemoryAccess& access, const uint32_t* arrays, uint32_t bytes) {
  exec::Mask refused = 0;
  for (const unsigned lane : exec::LanesOf(access.lanes)) {
    const uint64_t offset = access.addresses[lane] - arrays[lane];
    if (offset < bytes && offset + access.bytes <= bytes) continue;
    refused |= 1U << lane;
    launch_.reporter.add(Kind::OutOfBounds, access.site(), 0, [&] {
      const Thread thread = thread_of(access.step.warp, lane);
      return Finding(Kind::OutOfBounds, "access past the bounds of local memory",
                     {launch_.reporter.event(describe_access(access.op(), access.bytes), thread, access.site())},
                     describe_place(Region{arrays[lane], bytes, "local array"}, access.addresses[lane], access.bytes));
    });
  }
  return refused;
}

exec::Mask Bounds::refuse(const interp::MemoryAccess& access, bool is_replay) {
  exec::Mask refused = 0;
  Valid valid = find(access, access.addresses[std::countr_zero(access.lanes)]);
  if (access.lies_in(valid.address, valid.bytes)) return 0;
  for (const unsigned lane : exec::LanesOf(access.lanes)) {
    const uint64_t address = access.addresses[lane];
    if (address - valid.address >= valid.bytes) valid = find(access, address);
    const uint64_t offset = address - valid.address;
    if (offset < valid.bytes && offset + access.bytes <= valid.bytes && !(address & (access.bytes - 1))) continue;
    refused |= 1U << lane;
    report(access, lane, is_replay);
  }
  return refused;
}

void Bounds::report(const interp::MemoryAccess& access, unsigned lane, bool is_replay) {
  const uint64_t address = access.addresses[lane];
  const Space space = access.mode.space;
  Reporter& reporter = launch_.reporter;
  const std::optional<Region> region = reporter.nearest(space, address);
  Kind kind = Kind::OutOfBounds;
  std::string_view what = "access past the bounds of";
  if (region && region->is_freed && region->holds(address, 1)) {
    std::tie(kind, what) = std::pair(Kind::UseAfterFree, "access to freed");
  } else if (!region && space == Space::Global && launch_.subject.memory.belongs_to_host(address)) {
    std::tie(kind, what) = std::pair(Kind::HostPointer, "host pointer used as");
  } else if (address % access.bytes) {
    std::tie(kind, what) = std::pair(Kind::Misaligned, "misaligned access to");
  }
  if (is_replay && reporter.has_found(kind, access.site())) return;
  reporter.add(kind, access.site(), 0, [&] {
    Finding finding(kind, fmt::format("{} {} memory", what, name_of(space)));
    const Thread thread = thread_of(access.step.warp, lane);
    finding.events = {reporter.event(describe_access(access.op(), access.bytes), thread, access.site())};
    if (kind == Kind::Misaligned) finding.note = fmt::format("It must be a multiple of {}.", access.bytes);
    if (kind == Kind::HostPointer)
      finding.note = "It is in host memory that was neither registered nor allocated by CUDA.";
    return reporter.about(space, address, access.bytes, std::move(finding));
  });
}

}  // namespace softwarp::check
