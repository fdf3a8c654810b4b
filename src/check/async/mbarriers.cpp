#include "check/async/mbarriers.hpp"

#include "support/plural.hpp"

namespace softwarp::check {

using exec::SharedPlace;
using ir::MbarrierKind;
using ir::Space;

Mbarriers::Barrier& Mbarriers::initialized(exec::Warp& warp, Mask lanes, SharedPlace place) {
  Barrier& barrier = barriers_[key_of(place)];
  const Stamp now = view_.stamp(warp, lanes);
  const auto report = [&](Kind kind, const char* message) {
    view_.reporter.add(kind, now.site, barrier.init.site, [&] {
      Finding finding(kind, message, {view_.event("Used", now)}, view_.reporter.locate(Space::Shared, place.offset, 1));
      if (barrier.init.lanes) finding.events.push_back(view_.event("Unordered initialization", barrier.init));
      return finding;
    });
  };
  if (!barrier.init.lanes) {
    report(Kind::Mbarrier, "use of an mbarrier that is not initialized");
  } else if (view_.ordering(warp).unordered(barrier.init, warp.index, std::countr_zero(lanes)) == barrier.init.lanes &&
             !neighbours_.has_waited_for(barrier.init, *warp.block)) {
    report(Kind::Race, "use of an mbarrier that may not be initialized yet");
  }
  return barrier;
}

void Mbarriers::used(exec::Warp& warp, Mask lanes, SharedPlace place, ir::MbarrierUse use) {
  if (use.kind == MbarrierKind::Init || use.kind == MbarrierKind::Invalidate) {
    barriers_[key_of(place)] = {.init = use.kind == MbarrierKind::Init ? view_.stamp(warp, lanes) : Stamp{}};
    return;
  }
  Barrier& barrier = initialized(warp, lanes, place);
  if (use.kind == MbarrierKind::ExpectBytes) barrier.expectation = view_.stamp(warp, lanes);
  if (use.kind == MbarrierKind::CompleteBytes) barrier.copy = view_.stamp(warp, lanes);
  if (!ir::arrives(use.kind)) return;
  if (use.kind == MbarrierKind::ArriveAfterCopies)
    view_.blocks[warp.block->rank].races->land_copies(warp.index, lanes, -1);
  Ordering& ordering = view_.ordering(warp);
  barrier.arrived.join(use.relaxed ? ordering.fenced(warp.index, lanes).narrow : ordering.snapshot(warp.index, lanes));
}

void Mbarriers::tested(exec::Warp& warp, Mask lanes, SharedPlace place, ir::MbarrierUse use, bool passed) {
  Barrier& barrier = initialized(warp, lanes, place);
  const Stamp now = view_.stamp(warp, lanes);
  Watcher& watcher = barrier.watchers[now.warp];
  if (!passed) {
    watcher.failed = now;
    return;
  }
  watcher = {.phases = barrier.phases, .stale = watcher.phases == barrier.phases ? now : Stamp{}};
  if (use.relaxed) {
    view_.ordering(warp).acquire_at_next_fence(warp.index, lanes, barrier.completed);
  } else {
    view_.ordering(warp).acquire(warp.index, lanes, barrier.completed);
  }
}

void Mbarriers::changed(SharedPlace place, ir::MbarrierState before, ir::MbarrierState after) {
  Barrier& barrier = barriers_[key_of(place)];
  const bool is_new = barrier.state.expected == 0;
  barrier.state = after;
  if (is_new) return;
  const int32_t more_bytes = after.signed_bytes() - before.signed_bytes();
  (more_bytes > 0 ? barrier.expected_bytes : barrier.brought_bytes) += std::abs(more_bytes);
  if (before.parity == after.parity) return;

  // Nobody could know that this phase was over, so what was issued in it was meant for it.
  uint64_t issued = barrier.brought_bytes;
  Stamp late;
  for (const auto& [serial, promise] : barrier.promises) {
    if (!promise.bytes.value_or(0)) continue;
    issued += *promise.bytes;
    late = promise.issue;
  }
  if (late.lanes) report_bytes(barrier, place.offset, issued, late, {});
  barrier.completed = barrier.arrived;
  ++barrier.phases;
  barrier.expected_bytes = barrier.brought_bytes = 0;
  barrier.copy = {};
}

void Mbarriers::promised(const exec::Issuer& issuer, SharedPlace place, std::optional<uint32_t> bytes, Clock news) {
  initialized(*issuer.warp, issuer.lanes, place).promises[issuer.serial] = {view_.stamp(*issuer.warp, issuer.lanes),
                                                                            bytes, std::move(news)};
}

void Mbarriers::signalling(const exec::Issuer& issuer, SharedPlace place) {
  Barrier& barrier = barriers_[key_of(place)];
  const auto promise = barrier.promises.extract(issuer.serial);
  if (!promise) return;
  barrier.arrived.join(promise.mapped().news);
  if (promise.mapped().bytes) barrier.copy = promise.mapped().issue;
}

void Mbarriers::block_ended(const exec::Block& block) {
  for (const auto& [key, barrier] : barriers_) {
    if (key.first == block.rank && barrier.brought_bytes > barrier.expected_bytes)
      report_bytes(barrier, key.second, barrier.brought_bytes, barrier.copy, {});
  }
}

// A wrong count of bytes leaves others waiting for arrivals too, so it alone is blamed if there is one.
bool Mbarriers::report_deadlock() {
  bool has_found = false;
  for (const bool of_bytes : {true, false}) {
    for (const auto& [key, barrier] : barriers_) {
      if (!barrier.init.lanes || (barrier.state.pending == 0) != of_bytes) continue;
      for (const auto& [warp, watcher] : barrier.watchers) {
        if (!watcher.failed.lanes) continue;
        has_found = true;
        if (of_bytes) report_bytes(barrier, key.second, barrier.brought_bytes, barrier.copy, watcher.failed);
        if (!of_bytes) report_arrivals(barrier, key.second, watcher.failed);
      }
    }
    if (has_found) break;
  }
  return has_found;
}

void Mbarriers::report_bytes(const Barrier& barrier, uint32_t offset, uint64_t brought, const Stamp& copy,
                             const Stamp& waiter) {
  has_found_fault_ = true;
  view_.reporter.add(Kind::Mbarrier, barrier.expectation.site, copy.site, [&] {
    Finding finding(Kind::Mbarrier, "wrong transaction count");
    if (barrier.expectation.lanes) finding.events.push_back(view_.event("Bytes expected", barrier.expectation));
    if (copy.lanes) finding.events.push_back(view_.event("Bytes brought", copy));
    if (waiter.lanes) finding.events.push_back(view_.event("Endless wait", waiter));
    finding.note =
        fmt::format("Phase {} of the mbarrier expects {}, but its copies bring {}. {}", barrier.phases,
                    count_of(barrier.expected_bytes, "byte"), brought, view_.reporter.locate(Space::Shared, offset, 1));
    return finding;
  });
}

void Mbarriers::report_arrivals(const Barrier& barrier, uint32_t offset, const Stamp& waiter) {
  view_.reporter.add(Kind::Deadlock, waiter.site, barrier.init.site, [&] {
    return Finding(
        Kind::Deadlock, "wait for a phase of an mbarrier that never ends",
        {view_.event("Endless wait", waiter), view_.event("Initialized", barrier.init)},
        fmt::format("Phase {} has had {} of its {}: an arrival is missing, or the wait's parity is wrong. {}",
                    barrier.phases, int(barrier.state.expected - barrier.state.pending),
                    count_of(barrier.state.expected, "arrival"), view_.reporter.locate(Space::Shared, offset, 1)));
  });
}

std::optional<Stamp> Mbarriers::stale_wait(const exec::Warp& warp, SharedPlace place) const {
  const auto barrier = barriers_.find(key_of(place));
  if (barrier == barriers_.end()) return std::nullopt;
  const auto watcher = barrier->second.watchers.find(view_.stamp(warp, 0).warp);
  if (watcher == barrier->second.watchers.end() || !watcher->second.stale.lanes) return std::nullopt;
  return watcher->second.stale;
}

}  // namespace softwarp::check
