#include "device/pool_pieces.hpp"

#include "device/ordering.hpp"

namespace softwarp::device {

void PoolPieces::add_pool(uint64_t address, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  ordering::keep_pace();
  changed_after_ = ordering::task_count();
  // A pool within another's piece takes that piece's place.
  erase_pieces(address, address + bytes);
  const auto next = pools_.upper_bound(address);
  if (next == pools_.begin() || std::prev(next)->second <= address) pools_[address] = address + bytes;
}

void PoolPieces::clear_pool(uint64_t address, bool keeps_pool) {
  const check::HostCall call = check::CallScope::current();
  const std::lock_guard lock(mutex_);
  changed_after_ = ordering::task_count();
  const auto pool = pools_.find(address);
  if (address && pool == pools_.end()) return;
  const uint64_t end = address ? pool->second : UINT64_MAX;
  for (auto piece = pieces_.lower_bound(address); piece != pieces_.end() && piece->first < end; ++piece) {
    if (!piece->second.release) piece->second.release = call;
  }
  if (keeps_pool || !address) return;
  erase_pieces(address, end);
  pools_.erase(pool);
}

void PoolPieces::remove_pools(uint64_t address, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  erase_pieces(address, address + bytes);
  pools_.erase(pools_.lower_bound(address), pools_.lower_bound(address + bytes));
}

void PoolPieces::erase_pieces(uint64_t start, uint64_t end) {
  auto first = pieces_.lower_bound(start);
  if (first != pieces_.begin() && std::prev(first)->first + std::prev(first)->second.bytes > start) --first;
  pieces_.erase(first, pieces_.lower_bound(end));
}

void PoolPieces::add_piece(uint64_t address, uint64_t bytes) {
  Piece piece{bytes, check::CallScope::current()};
  const std::lock_guard lock(mutex_);
  erase_pieces(address, address + bytes);
  pieces_[address] = std::move(piece);
}

void PoolPieces::resize_piece(uint64_t address, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  changed_after_ = ordering::task_count();
  auto piece = pieces_.extract(address);
  if (!piece) return;
  erase_pieces(address, address + bytes);
  piece.mapped().bytes = bytes;
  pieces_.insert(std::move(piece));
}

void PoolPieces::free_piece(uint64_t address) {
  const check::HostCall call = check::CallScope::current();
  const std::lock_guard lock(mutex_);
  changed_after_ = ordering::task_count();
  if (const auto piece = pieces_.find(address); piece != pieces_.end()) piece->second.release = call;
}

check::Region PoolPieces::narrow(check::Region allocation, uint64_t address) const {
  const std::lock_guard lock(mutex_);
  if (pools_.empty() || !allocation.holds(address, 1) || !ordering::have_ended(changed_after_)) return allocation;
  const auto next_pool = pools_.upper_bound(address);
  const auto [pool_start, pool_end] =
      next_pool == pools_.begin() ? std::pair<const uint64_t, uint64_t>() : *std::prev(next_pool);
  if (address >= pool_end) {
    const uint64_t end =
        std::min(allocation.address + allocation.bytes, next_pool == pools_.end() ? UINT64_MAX : next_pool->first);
    allocation.owns_pages &= end == allocation.address + allocation.bytes;
    allocation.address = std::max(allocation.address, pool_end);
    allocation.bytes = end - allocation.address;
    return allocation;
  }
  // Most bad accesses are overruns, so it is the piece before, if there is one.
  auto piece = pieces_.upper_bound(address);
  if (piece != pieces_.begin() && std::prev(piece)->first >= pool_start) --piece;
  if (piece == pieces_.end() || piece->first >= pool_end) return {pool_start, 0, "used part of a pool"};
  return {.address = piece->first,
          .bytes = piece->second.bytes,
          .name = "piece of a pool",
          .is_freed = piece->second.release != nullptr,
          .is_host_visible = allocation.is_host_visible,
          .allocation = piece->second.allocation,
          .release = piece->second.release};
}

PoolPieces& pool_pieces() {
  static PoolPieces& all = *new PoolPieces;
  return all;
}

}  // namespace softwarp::device
