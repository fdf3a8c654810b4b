// The pieces that a program's own allocator cuts from an allocation, as it describes them through NVTX.
#pragma once

#include <map>
#include <mutex>

#include "check/region.hpp"

namespace softwarp::device {

// Safe to use from any thread.
class PoolPieces {
 public:
  void add_pool(uint64_t address, uint64_t bytes);
  void clear_pool(uint64_t address, bool keeps_pool);
  // For memory that is freed.
  void remove_pools(uint64_t address, uint64_t bytes);
  void add_piece(uint64_t address, uint64_t bytes);
  void resize_piece(uint64_t address, uint64_t bytes);
  void free_piece(uint64_t address);

  // Narrows an allocation to the piece that is nearest to an address in a pool, or else to the part between pools.
  check::Region narrow(check::Region allocation, uint64_t address) const;

 private:
  struct Piece {
    uint64_t bytes = 0;
    check::HostCall allocation;
    check::HostCall release;
  };

  void erase_pieces(uint64_t start, uint64_t end);

  mutable std::mutex mutex_;
  std::map<uint64_t, uint64_t> pools_;  // their ends
  std::map<uint64_t, Piece> pieces_;
  uint64_t changed_after_ = 0;  // this many tasks, which may still use what has been taken away since
};

PoolPieces& pool_pieces();

}  // namespace softwarp::device
