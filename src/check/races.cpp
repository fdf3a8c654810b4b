#include "check/races.hpp"

#include <utility>

#include "check/launch_state.hpp"
#include "check/stored_byte.hpp"

namespace softwarp::check {
namespace {

using exec::LanesOf;
using interp::MemoryAccess;
using ir::Op;
using ir::Order;

constexpr unsigned both(Plane plane) { return 3U << plane; }

unsigned conflicting_planes(Plane plane) {
  switch (plane) {
    case kWrite: return both(kRead) | both(kStrongWrite) | both(kStrongRead);
    case kRead: return 1U << kWrite | both(kStrongWrite);
    case kStrongWrite: return 1U << kWrite | both(kRead);
    default: return 1U << kWrite;
  }
}

// Strong accesses conflict only where a scope is too narrow.
unsigned scoped_planes(Plane plane) {
  return plane == kStrongWrite ? both(kStrongWrite) | both(kStrongRead) : plane == kStrongRead ? both(kStrongWrite) : 0;
}

}  // namespace

// An access on its way through the shadow.
struct Races::Visit {
  BlockState& block;
  Shadow& shared;
  const MemoryAccess& access;
  Signals* signals;  // null if nothing can observe them
  unsigned warp;
  Plane plane;
  bool observes;  // a strong access whose result is used
  Stamp stamp;
  ShadowPage* global_page = nullptr;  // whose lock is held

  ShadowPage& page_at(uint64_t address) const { return global_page ? *global_page : shared.page(address); }

  // As on a GPU, atomics and volatile loads need no fence after them to see what was released; ld.relaxed does.
  void acquire(Mask lanes, uint64_t address) const {
    for (uint64_t word = address / 4; !signals->empty() && word * 4 < address + access.bytes; ++word) {
      const auto found = signals->find(word);
      if (found == signals->end()) continue;
      const bool is_deferred = access.op() == Op::Load && access.mode.order == Order::Relaxed;
      const auto learn = is_deferred ? &Ordering::acquire_at_next_fence : &Ordering::acquire;
      if (!stamp.is_narrow) (block.ordering.*learn)(warp, lanes, found->second.release.wide);
      if (found->second.block == stamp.block()) (block.ordering.*learn)(warp, lanes, found->second.release.narrow);
    }
  }

  void release(Mask lanes, uint64_t address) const {
    Release release = block.ordering.fenced(warp, lanes);
    if (access.mode.order >= Order::Release) release.wide = release.narrow = block.ordering.snapshot(warp, lanes);
    for (uint64_t word = address / 4; release.narrow && word * 4 < address + access.bytes; ++word) {
      Signal& signal = (*signals)[word];
      if (signal.block != stamp.block()) signal.release.narrow = {};
      signal.block = stamp.block();
      signal.release.narrow.join(release.narrow);
      const bool is_private = access.is_shared() && access.owner->cluster->blocks().size() == 1;
      if (!stamp.is_narrow && !is_private) signal.release.wide.join(release.wide);
    }
  }

  // Of accesses that don't conflict, two that are far apart are enough: no thread is ordered after both and not after
  // the others, as long as it is barriers that order them.
  [[gnu::always_inline]] void remember(ShadowPage& page, unsigned cell, Stamp now) const {
    const auto is_superseded = [&](const Stamp& old) {
      return !block.ordering.unordered(old, warp, std::countr_zero(now.lanes));
    };
    Stamp& latest = page.at(plane, cell);
    if (latest.warp == now.warp && latest.time == now.time && latest.site == now.site) {
      now.lanes |= latest.lanes;
    } else if (!is_superseded(latest)) {
      Stamp& distant = page.at(plane + 1, cell);
      if (distance(latest, now) >= distance(distant, now) || is_superseded(distant)) distant = latest;
    }
    latest = now;
  }

  // Neighbours with one address go together, unless they may race with each other.
  Mask next_group(Mask lanes) const {
    const uint64_t address = access.addresses[std::countr_zero(lanes)];
    Mask left = lanes;
    do left &= left - 1;
    while (plane != kWrite && left && access.addresses[std::countr_zero(left)] == address);
    return lanes ^ left;
  }

  // Most weak accesses meet only their own thread's, or those from before a barrier. This records the first lanes for
  // as long as they do, and stay in one page. It returns the rest.
  Mask pass_harmless(Mask left) const {
    const uint64_t start = access.addresses[std::countr_zero(left)] / ShadowPage::kBytes * ShadowPage::kBytes;
    ShadowPage& page = page_at(start);
    page.fit(access.bytes);
    if (page.planes() >> kStrongWrite || access.bytes != 1U << page.shift()) return left;
    const unsigned shift = page.shift();
    Stamp* const own = &page.at(plane, 0);
    const Stamp* const writes = page.view(kWrite);
    const Stamp* const reads[] = {page.view(kRead), page.view(kRead + 1)};
    for (Stamp now = stamp; left; left ^= now.lanes) {
      const uint64_t offset = access.addresses[std::countr_zero(left)] - start;
      if (offset >= ShadowPage::kBytes) break;
      now.lanes = next_group(left);
      const auto is_harmless = [&](const Stamp& old) {
        return !old.lanes || block.ordering.is_settled(old, warp) ||
               (old.warp == now.warp && old.lanes == now.lanes && !(now.lanes & (now.lanes - 1)) &&
                old.time != Stamp::kInFlight);
      };
      const unsigned cell = offset >> shift;
      if (!is_harmless(writes[cell])) break;
      if (plane == kWrite && !(is_harmless(reads[0][cell]) && is_harmless(reads[1][cell]))) break;
      if (plane == kWrite || !own[cell].lanes) {
        own[cell] = now;
      } else {
        remember(page, cell, now);
      }
    }
    return left;
  }
};

Races::Races(LaunchState& launch)
    : subject_(launch.subject),
      reporter_(launch.reporter),
      survey_(launch.survey),
      shared_(launch.races),
      global_(shared_.shadow) {}

inline Races::Visit Races::start_visit(BlockState& block, BlockState& owner, const MemoryAccess& access) {
  const bool is_strong = access.mode.order != Order::Weak;
  const bool is_load = access.op() == Op::Load;
  const bool is_atomic = access.op() == Op::Atomic;
  const unsigned warp = access.step.warp.index;
  Signals* const global_signals = shared_.has_observers ? &shared_.signals : nullptr;
  Visit visit{block,
              owner.shared,
              access,
              access.is_shared() ? &owner.signals : global_signals,
              warp,
              is_strong ? (is_load ? kStrongRead : kStrongWrite) : (is_load ? kRead : kWrite),
              is_strong && survey_.observes(access.step.inst),
              block.ordering.stamp(warp, 0, access.site())};
  visit.stamp.is_atomic = is_atomic;
  visit.stamp.is_swap = access.mode.atomic == ir::AtomicOp::Cas;
  visit.stamp.is_narrow = is_strong && access.mode.scope == ir::Scope::Block && !access.is_shared();
  if (access.mode.async && !is_load) {
    visit.stamp.time = Stamp::kInFlight;
    BlockState::Copies& copies = block.copies[warp];
    for (const unsigned lane : LanesOf(access.lanes)) {
      copies.in_flight.push_back(
          {uint32_t(access.addresses[lane]), uint8_t(access.bytes), uint8_t(lane), copies.committed[lane]});
    }
  }
  return visit;
}

void Races::access(BlockState& block, BlockState& owner, const MemoryAccess& access) {
  visit_lanes(start_visit(block, owner, access), access.lanes);
}

void Races::access(BlockState& block, const MemoryAccess& access, const Strips& strips) {
  Visit visit = start_visit(block, block, access);
  const exec::Block& running = *access.step.warp.block;
  const bool is_weak = visit.plane < kStrongWrite;
  if (!is_weak && shared_.has_observers && shared_.has_workers && !holds_strong_lock_) {
    shared_.strong_lock.lock(running);
    holds_strong_lock_ = true;
  }
  for (Strip rest : strips) {
    while (rest.count) {
      const unsigned room = ShadowPage::kBytes - rest.address % ShadowPage::kBytes;
      const Strip strip = rest.take(rest.extent() <= room ? rest.count : (room - 1) / rest.stride + 1);
      GlobalPage& page = global_.page(strip.address);
      if (shared_.has_workers) page.lock.lock(running);
      if (!is_weak || !page.keep(strip, visit.plane == kWrite, visit.stamp, block.ordering, visit.warp)) {
        visit.global_page = &page.cells();
        visit_lanes(visit, strip.lanes());
      }
      if (shared_.has_workers && visit.plane == kWrite) write_through(access, strip);
      page.lock.unlock();
    }
  }
}

// Another worker that finds this store's stamp must find its value too, to tell whether its own is the same.
void Races::write_through(const MemoryAccess& access, const Strip& strip) const {
  const unsigned size = access.mode.bytes;
  for (size_t element = 0; element * size < access.bytes; ++element) {
    const unsigned held = ir::width(subject_.function.type(access.step.inst.args[2 + element])) / 8;
    const auto* from = static_cast<const std::byte*>(access.step.args[2 + element]) + size_t{strip.first_lane} * held;
    auto* to = reinterpret_cast<std::byte*>(strip.address) + element * size;
    const bool is_dense = held == size && strip.stride == size;
    if (is_dense) std::memcpy(to, from, strip.extent());
    for (size_t i = 0; !is_dense && i < strip.count; ++i) std::memcpy(to + i * strip.stride, from + i * held, size);
  }
}

void Races::visit_lanes(const Visit& visit, Mask left) {
  while (left) {
    if (visit.plane < kStrongWrite) left = visit.pass_harmless(left);
    if (!left) return;
    const uint64_t address = visit.access.addresses[std::countr_zero(left)];
    const Mask lanes = visit.next_group(left);
    left ^= lanes;
    if (visit.observes && visit.signals) visit.acquire(lanes, address);
    visit_cells(visit, lanes, address);
    if (visit.plane == kStrongWrite && visit.signals) visit.release(lanes, address);
  }
}

inline void Races::visit_cells(const Visit& visit, Mask lanes, uint64_t address) {
  ShadowPage& page = visit.page_at(address);
  page.fit(visit.access.bytes);
  page.has_narrow |= visit.stamp.is_narrow;
  const unsigned conflicts = conflicting_planes(visit.plane) | (page.has_narrow ? scoped_planes(visit.plane) : 0);
  const unsigned bytes = 1U << page.shift();
  Stamp now = visit.stamp;
  now.lanes = lanes;
  for (const uint64_t end = address + visit.access.bytes; address < end; address += bytes) {
    const unsigned cell = address % ShadowPage::kBytes >> page.shift();
    if (visit.plane == kWrite && !check_write(visit, page.at(kWrite, cell), std::countr_zero(lanes), address, bytes))
      continue;
    for (const unsigned plane : LanesOf(conflicts & page.planes())) {
      const Stamp& earlier = page.at(plane, cell);
      if (earlier.lanes && !visit.block.ordering.is_settled(earlier, visit.warp))
        check(visit, lanes, address, plane, earlier);
    }
    if (visit.plane == kWrite) continue;
    if (visit.observes) {
      // The strong writes that a thread has read from come before whatever it does next, even without a fence.
      for (const unsigned plane : LanesOf(both(kStrongWrite) & page.planes())) {
        if (!page.at(plane, cell).is_narrow) page.at(plane, cell) = {};
      }
      if (now.is_atomic) now.lanes = std::bit_floor(lanes);
    }
    visit.remember(page, cell, now);
  }
}

// Returns false for a store that only repeats another thread's.
inline bool Races::check_write(const Visit& visit, Stamp& last, unsigned lane, uint64_t address, unsigned bytes) {
  const MemoryAccess& access = visit.access;
  Stamp now = visit.stamp;
  now.lanes = 1U << lane;
  const Mask others = visit.block.ordering.unordered(last, visit.warp, lane);
  if (!others) {
    last = now;
    return true;
  }
  // What an earlier lane of this very instruction stores is not in memory yet.
  Mask alongside = 0;
  for (const unsigned other : LanesOf(last.warp == now.warp ? last.lanes & access.lanes & (now.lanes - 1) : 0)) {
    if (access.addresses[other] == access.addresses[lane]) alongside = 1U << other;
  }
  bool is_same = true;
  for (uint64_t at = address; at < address + bytes; ++at) {
    const auto stored_by = [&](unsigned each) { return stored_byte(subject_.function, access, each, at); };
    is_same &= stored_by(lane) == (alongside ? stored_by(std::countr_zero(alongside)) : *access.pointer(at));
  }
  if (!is_same) report(visit, lane, address, kWrite, last, others);
  if (is_same && last.warp == now.warp && last.time == now.time) now.lanes |= last.lanes;
  now.is_repeated = is_same && (last.is_repeated || last.warp != now.warp || last.time != now.time);
  last = now;
  return !is_same;
}

void Races::check(const Visit& visit, Mask lanes, uint64_t address, unsigned plane, const Stamp& earlier) {
  const Stamp& now = visit.stamp;
  if (visit.plane >= kStrongWrite && plane >= kStrongWrite) {
    if (earlier.block() == now.block() || !(earlier.is_narrow || now.is_narrow)) return;
  } else if (plane != kWrite && visit.plane != kWrite && (earlier.is_swap || now.is_swap)) {
    return;  // a compare-and-swap loop starts with a plain read, whose value is only a guess
  }
  // Of stores of one value, it is enough that one comes before a read, and only the last warp's are known.
  const bool reads_write = plane == kWrite && visit.access.op() == Op::Load;
  if (reads_write && earlier.is_repeated && (earlier.warp != now.warp || earlier.time != now.time)) return;
  for (const unsigned lane : LanesOf(lanes)) {
    const Mask others = visit.block.ordering.unordered(earlier, visit.warp, lane);
    if (reads_write ? others == earlier.lanes : others) report(visit, lane, address, plane, earlier, others);
  }
}

void Races::report(const Visit& visit, unsigned lane, uint64_t address, unsigned plane, const Stamp& earlier,
                   Mask others) {
  const MemoryAccess& access = visit.access;
  reporter_.add(Kind::Race, access.site(), earlier.site, [&] {
    constexpr const char* kParties[] = {"lanes of one warp", "warps of one block", "blocks"};
    const bool is_copy = earlier.time == Stamp::kInFlight;
    const bool was_read = plane == kRead || plane == kRead + 1 || plane >= kStrongRead;
    const char* what = is_copy ? "cp.async" : earlier.is_atomic ? "atomic update" : was_read ? "read" : "write";
    const Thread other{earlier.block(), earlier.warp % exec::kMaxWarps * exec::kWarpSize + std::countr_zero(others)};
    const bool is_scoped = visit.plane >= kStrongWrite && plane >= kStrongWrite;
    Finding finding(
        Kind::Race,
        fmt::format("data race in {} memory {}", name_of(access.mode.space),
                    is_copy ? "with a copy that was not waited for"
                            : fmt::format("between {}", kParties[distance(earlier, visit.stamp)])),
        {reporter_.event(describe_access(access.op(), access.bytes), thread_of(access.step.warp, lane), access.site()),
         reporter_.event(fmt::format("Unordered {}", what), other, earlier.site)},
        is_scoped ? "The scope of one access is only its block." : "");
    return reporter_.about(access.mode.space, address, 1, std::move(finding));
  });
}

}  // namespace softwarp::check
