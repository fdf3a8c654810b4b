// A block's tensor memory: 128 lanes of 512 cells. An address has the lane in its upper half and the column in its
// lower.
#pragma once

#include <optional>
#include <vector>

#include "exec/cluster.hpp"
#include "exec/tensor/aligned_array.hpp"

namespace softwarp::exec {

constexpr uint32_t tmem_lane(uint32_t address) { return address >> 16; }
constexpr uint32_t tmem_column(uint32_t address) { return address & 0xffff; }

// Some columns of some lanes.
struct TmemRegion {
  static constexpr uint8_t kAllBands = 0xff;

  uint32_t column = 0;
  uint32_t columns = 0;
  uint8_t bands = kAllBands;  // a bit for each 16 lanes

  bool overlaps(const TmemRegion& other) const {
    return (bands & other.bands) && column < other.column + other.columns && other.column < column + columns;
  }
};

class Tmem final : public BlockState {
 public:
  static constexpr unsigned kLanes = 128;
  static constexpr unsigned kQuarterLanes = 32;  // that one warp reaches
  static constexpr unsigned kColumns = 512;
  static constexpr size_t kPitch = kColumns + 16;  // so that a column's cells fall in different sets of the cache

  static Tmem& of(const Block& block) { return block.cluster->state<Tmem>(block); }

  Tmem() { cells_.reserve(kLanes * kPitch); }

  uint32_t* cell(unsigned lane, unsigned column) const { return cells_.data() + lane * kPitch + column; }

  // These fault if the request is malformed. Nothing comes back while there is no room.
  std::optional<uint32_t> allocate(uint32_t columns);
  void free(uint32_t address, uint32_t columns);
  void relinquish() { may_allocate_ = false; }
  // Faults unless all of the region is allocated.
  void require(const TmemRegion& region, std::string_view what) const;

  // For observers, writes are remembered from when they are issued until they are performed.
  void begin_write(const Issuer& issuer, const TmemRegion& region);
  void end_write(const Issuer& issuer);
  // Tells the observer if the running instruction reads what an operation of this kind has yet to write.
  void note_read(Warp& warp, Mask lanes, const TmemRegion& region, AsyncKind kind) const;

  void block_ended(Block& block) override;

 private:
  struct PendingWrite {
    Issuer issuer;
    TmemRegion region;
  };

  AlignedArray<uint32_t> cells_;
  uint32_t allocated_ = 0;  // a bit for each 32 columns
  uint32_t refusals_ = 0;   // in a row
  bool may_allocate_ = true;
  std::vector<PendingWrite> pending_;
};

// The block alone, or the even and the odd block of its pair. Faults if the cluster has no such pair.
std::vector<Block*> cta_group(Block& block, bool is_pair);

// Moves the eight columns at an address up by one lane, within its quarter. The last lane keeps its cells.
void shift_quarter(Tmem& tmem, unsigned first_lane, unsigned column);

}  // namespace softwarp::exec
