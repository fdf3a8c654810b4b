#include "check/host_guards.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace softwarp::check {
namespace {

// Each costs two system calls for every task.
constexpr size_t kMaxGuards = 32;

void protect(uint64_t start, uint64_t end, int protection) {
  if (start < end) mprotect(reinterpret_cast<void*>(start), end - start, protection);
}

}  // namespace

void HostGuards::add(const Party& party, const Region& allocation) {
  const auto adjoins = [&](const Guard& guard) {
    const Party& other = guard.party;
    return other.activity == party.activity && other.touch.use == party.touch.use &&
           other.touch.start <= party.touch.end && party.touch.start <= other.touch.end;
  };
  auto guard = std::ranges::find_if(guards_, adjoins);
  if (guard == guards_.end()) {
    if (guards_.size() == kMaxGuards) guards_.erase(guards_.begin());
    guard = guards_.insert(guards_.end(), {party});
  }
  Touch& touch = guard->party.touch;
  touch.start = std::min(touch.start, party.touch.start);
  touch.end = std::max(touch.end, party.touch.end);
  const uint64_t page = getpagesize();
  const bool has_last_page = allocation.owns_pages && touch.end == allocation.address + allocation.bytes;
  guard->start = (touch.start + page - 1) / page * page;
  guard->end = (touch.end + (has_last_page ? page - 1 : 0)) / page * page;
}

void HostGuards::drop(const std::function<bool(const Party&)>& is_over) {
  if (std::ranges::none_of(guards_, is_over, &Guard::party)) return;
  const bool was_applied = is_applied_;
  lift();
  std::erase_if(guards_, [&](const Guard& guard) { return is_over(guard.party); });
  if (was_applied) apply();
}

std::optional<Party> HostGuards::take(uint64_t address) {
  const Party* found = nullptr;
  for (const Guard& guard : guards_) {
    const bool is_better = !found || guard.party.touch.use != Use::Read;
    if (guard.start <= address && address < guard.end && is_better) found = &guard.party;
  }
  if (!found) return std::nullopt;
  const Party party = *found;
  drop([&](const Party& each) { return each.touch.start < party.touch.end && party.touch.start < each.touch.end; });
  return party;
}

void HostGuards::lift() {
  if (!is_applied_) return;
  is_applied_ = false;
  for (const Guard& guard : guards_) protect(guard.start, guard.end, PROT_READ | PROT_WRITE);
}

void HostGuards::apply() {
  is_applied_ = true;
  for (const Guard& guard : guards_) {
    if (guard.party.touch.use == Use::Read) protect(guard.start, guard.end, PROT_READ);
  }
  for (const Guard& guard : guards_) {
    if (guard.party.touch.use != Use::Read) protect(guard.start, guard.end, PROT_NONE);
  }
}

}  // namespace softwarp::check
