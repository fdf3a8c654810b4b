#include "check/async/transfers.hpp"

#include <utility>

namespace softwarp::check {
namespace {

using exec::LanesOf;
using exec::SharedPlace;
using ir::Space;
using Use = exec::ByteRange::Use;

bool is_read(unsigned plane) { return plane == kRead || plane == kRead + 1 || plane >= kStrongRead; }

const char* describe_transfer(bool reads) { return reads ? "Asynchronous read" : "Asynchronous write"; }

}  // namespace

Transfers::Id Transfers::add(const Transfer& transfer) {
  transfers_.push_back(transfer);
  return Id(transfers_.size() - 1);
}

std::string Transfers::describe(const Party& party) const {
  if (party.is_async) return describe_transfer(party.use == Use::Read);
  return party.use == Use::Read ? "Read" : party.use == Use::Write ? "Write" : "Atomic update";
}

void Transfers::check(const Party& party, Id id, bool was_read, Space space, uint64_t address) {
  const Transfer& earlier = transfers_[id];
  if (!was_read && earlier.reduces && party.use == Use::Reduce) return;
  const Milestone needed = was_read ? earlier.has_read : earlier.done;
  const Mask unaware = view_.ordering(party.warp).unaware(party.warp.index, party.lanes, needed.actor, needed.time);
  // Lanes that issue an operation together have met.
  if (party.is_async ? unaware != party.lanes : !unaware) return;

  has_found_race_ = true;
  const std::optional<Stamp> stale =
      earlier.barrier ? mbarriers_.stale_wait(party.warp, *earlier.barrier) : std::nullopt;
  const Kind kind = stale ? Kind::Mbarrier : Kind::Race;
  view_.reporter.add(kind, party.site, earlier.issue.site, [&] {
    Stamp now = view_.stamp(party.warp, unaware);
    now.site = party.site;
    Finding finding(
        kind, fmt::format("data race in {} memory with asynchronous work that was not waited for", name_of(space)),
        {view_.event(describe(party), now), view_.event(describe_transfer(was_read), earlier.issue)},
        view_.reporter.locate(space, address, 1));
    if (stale) {
      finding.message = "wait for the wrong phase of an mbarrier";
      finding.events.insert(finding.events.begin(), view_.event("Wait that an earlier phase lets through", *stale));
    }
    return finding;
  });
}

void Transfers::access_shared(const Party& party, SharedPlace first, size_t bytes, Id id) {
  std::vector<Cell>& cells = cells_[first.block->rank];
  const size_t end = (first.offset + bytes + kCellBytes - 1) / kCellBytes;
  if (id && cells.size() < end) cells.resize(end);
  Cell checked;
  for (size_t index = first.offset / kCellBytes; index < std::min(end, cells.size()); ++index) {
    Cell& cell = cells[index];
    if (cell.write && checked.write != cell.write) {
      checked.write = cell.write;
      check(party, cell.write, false, Space::Shared, index * kCellBytes);
    }
    if (party.use == Use::Read) {
      if (!id) continue;
      if (transfers_[cell.reads[0]].done.actor != transfers_[id].done.actor) cell.reads[1] = cell.reads[0];
      cell.reads[0] = id;
      continue;
    }
    for (unsigned i = 0; i < cell.reads.size(); ++i) {
      if (!cell.reads[i] || checked.reads[i] == cell.reads[i]) continue;
      checked.reads[i] = cell.reads[i];
      check(party, cell.reads[i], true, Space::Shared, index * kCellBytes);
    }
    if (id || party.use == Use::Write) cell = {id};
  }
}

void Transfers::access_global(const Party& party, uint64_t first, size_t bytes, Id id) {
  const uint64_t end = first + bytes;
  auto span = global_writes_.upper_bound(first);
  if (span != global_writes_.begin() && std::prev(span)->second.end > first) --span;
  const bool replaces = id && party.use != Use::Read;
  while (span != global_writes_.end() && span->first < end) {
    if (span->second.write != id) check(party, span->second.write, false, Space::Global, std::max(first, span->first));
    span = replaces ? global_writes_.erase(span) : std::next(span);
  }
  if (replaces) global_writes_[first] = {end, id};
}

void Transfers::check_stamp(const Party& party, const Stamp& earlier, unsigned plane, uint32_t address,
                            const Clock* fenced) {
  const Stamp now = view_.stamp(party.warp, party.lanes);
  const bool is_issuers =
      earlier.warp == now.warp && !(earlier.lanes & ~party.lanes) && earlier.time != Stamp::kInFlight;
  const Mask unordered =
      is_issuers ? 0 : view_.ordering(party.warp).unordered(earlier, party.warp.index, std::countr_zero(party.lanes));
  const auto report = [&](Kind kind, const char* message, const char* what, Mask lanes, const char* advice) {
    view_.reporter.add(kind, party.site, earlier.site, [&] {
      Stamp other = earlier;
      other.lanes = lanes;
      return Finding(kind, message, {view_.event(describe(party), now), view_.event(what, other)},
                     view_.reporter.locate(Space::Shared, address, 1) + advice);
    });
  };
  if (unordered) {
    report(Kind::Race, "data race in shared memory between asynchronous work and a thread",
           is_read(plane) ? "Unordered read" : "Unordered write", unordered, "");
    return;
  }
  // Compilers put no fence between cp.async and what reads its bytes.
  if (!fenced || party.use != Use::Read || view_.opcode(earlier.site).starts_with("cp.async")) return;
  if (const Mask unfenced = Ordering::unknown(earlier, earlier.lanes, *fenced)) {
    report(Kind::ProxyFence, "asynchronous read of a store that no proxy fence follows", "Write", unfenced,
           " fence.proxy.async must come between the two.");
  }
}

void Transfers::meet_threads(const Party& party, SharedPlace first, size_t bytes, const Clock* fenced) {
  Shadow& shadow = view_.blocks[first.block->rank].races->shared;
  const uint64_t end = first.offset + bytes;
  for (uint64_t start = first.offset, stop = 0; start < end; start = stop) {
    stop = std::min(end, (start / ShadowPage::kBytes + 1) * ShadowPage::kBytes);
    ShadowPage& page = shadow.page(start);
    if (!page.planes()) continue;
    page.fit(1U << std::countr_zero(start | stop | ShadowPage::kBytes));
    for (const unsigned plane : LanesOf(page.planes())) {
      if (party.use == Use::Read && is_read(plane)) continue;
      if (party.use == Use::Reduce && plane >= kStrongWrite) continue;
      Stamp checked;
      for (uint64_t address = start; address < stop; address += 1U << page.shift()) {
        Stamp& stamp = page.at(plane, address % ShadowPage::kBytes >> page.shift());
        if (!stamp.lanes) continue;
        if (stamp.warp != checked.warp || stamp.time != checked.time || stamp.lanes != checked.lanes)
          check_stamp(party, checked = stamp, plane, address, fenced);
        // Whoever comes after the transfer comes after this.
        if (party.is_async && party.use == Use::Write) stamp = {};
      }
    }
  }
}

void Transfers::block_ended(const exec::Block& block, const Clock& known) {
  const auto check = [&](Id id, bool reads, size_t index) {
    const Transfer& transfer = transfers_[id];
    const Milestone needed = reads ? transfer.has_read : transfer.done;
    if (transfer.may_outlive_block || known.time_of(needed.actor) >= needed.time) return;
    view_.reporter.add(Kind::ExitedBlock, transfer.issue.site, 0, [&] {
      return Finding(Kind::ExitedBlock, "a block exits while asynchronous work may be using its shared memory",
                     {view_.event(describe_transfer(reads), transfer.issue)},
                     fmt::format("{} No thread of block ({},{},{}) waits for it.",
                                 view_.reporter.locate(Space::Shared, index * kCellBytes, 1), block.index.x,
                                 block.index.y, block.index.z));
    });
  };
  const std::vector<Cell>& cells = cells_[block.rank];
  for (size_t index = 0; index < cells.size(); ++index) {
    const Cell& cell = cells[index];
    const Cell before = index ? cells[index - 1] : Cell{};
    if (cell.write && cell.write != before.write) check(cell.write, false, index);
    for (unsigned i = 0; i < cell.reads.size(); ++i) {
      if (cell.reads[i] && cell.reads[i] != before.reads[i]) check(cell.reads[i], true, index);
    }
  }
}

}  // namespace softwarp::check
