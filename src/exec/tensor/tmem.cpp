#include "exec/tensor/tmem.hpp"

#include <algorithm>
#include <bit>

#include "exec/async_observer.hpp"

namespace softwarp::exec {
namespace {

constexpr unsigned kUnit = 32;  // columns
// A GPU leaves old data in new cells. This is a NaN in every format that has one, so that reading it shows.
constexpr uint32_t kUnwritten = UINT32_MAX;
// Each refusal gives the block's other warps a turn, in which they may free something.
constexpr uint32_t kMostRefusals = 1 << 20;

uint32_t units_of(uint32_t column, uint32_t columns) {
  const uint32_t end = (column + columns + kUnit - 1) / kUnit;
  return (1U << end) - (1U << column / kUnit);
}

void check_count(uint32_t columns) {
  if (columns >= kUnit && columns <= Tmem::kColumns && std::has_single_bit(columns)) return;
  fail(Failure::IllegalInstruction, "tensor memory comes in 32, 64, 128, 256 or 512 columns, not {}", columns);
}

}  // namespace

std::optional<uint32_t> Tmem::allocate(uint32_t columns) {
  check_count(columns);
  if (!may_allocate_)
    fail(Failure::IllegalInstruction, "the block has relinquished its permit to allocate tensor memory");
  for (uint32_t column = 0; column < kColumns; column += columns) {
    if (allocated_ & units_of(column, columns)) continue;
    allocated_ |= units_of(column, columns);
    refusals_ = 0;
    for (unsigned lane = 0; lane < kLanes; ++lane) std::fill_n(cell(lane, column), columns, kUnwritten);
    return column;
  }
  if (++refusals_ < kMostRefusals) return std::nullopt;
  fail(Failure::Deadlock,
       "a warp waits for {} columns of tensor memory, but its block holds {} of the {} and frees none", columns,
       std::popcount(allocated_) * kUnit, kColumns);
}

void Tmem::free(uint32_t address, uint32_t columns) {
  check_count(columns);
  if (address % kUnit != 0 || tmem_lane(address) != 0)
    fail(Failure::IllegalAddress, "no allocation of tensor memory starts at {:#x}", address);
  require({address, columns}, "what is freed");
  allocated_ &= ~units_of(address, columns);
}

void Tmem::require(const TmemRegion& region, std::string_view what) const {
  const uint32_t end = region.column + region.columns;
  if (end <= kColumns && (units_of(region.column, region.columns) & ~allocated_) == 0) return;
  fail(Failure::IllegalAddress, "{} lies in columns {} to {} of tensor memory, which are not all allocated", what,
       region.column, end - 1);
}

void Tmem::begin_write(const Issuer& issuer, const TmemRegion& region) {
  if (async_observer(*issuer.warp->block)) pending_.push_back({issuer, region});
}

void Tmem::end_write(const Issuer& issuer) {
  std::erase_if(pending_, [&](const PendingWrite& write) { return write.issuer.serial == issuer.serial; });
}

void Tmem::note_read(Warp& warp, Mask lanes, const TmemRegion& region, AsyncKind kind) const {
  for (const PendingWrite& write : pending_) {
    if (write.issuer.kind == kind && write.region.overlaps(region))
      return async_observer(*warp.block)->result_used_early(warp, lanes, write.issuer);
  }
}

void Tmem::block_ended(Block&) {
  if (allocated_ == 0) return;
  fail(Failure::IllegalInstruction,
       "the block has ended with {} columns of tensor memory that no tcgen05.dealloc has freed",
       std::popcount(allocated_) * kUnit);
}

std::vector<Block*> cta_group(Block& block, bool is_pair) {
  if (!is_pair) return {&block};
  const Cluster& cluster = *block.cluster;
  if (cluster.blocks().size() % 2 != 0) {
    fail(Failure::IllegalInstruction,
         ".cta_group::2 needs a cluster with an even number of blocks, but this one has {}", cluster.blocks().size());
  }
  return {&cluster.block(block.rank & ~1U), &cluster.block(block.rank | 1)};
}

void shift_quarter(Tmem& tmem, unsigned first_lane, unsigned column) {
  for (unsigned lane = first_lane; lane + 1 < first_lane + Tmem::kQuarterLanes; ++lane)
    std::copy_n(tmem.cell(lane + 1, column), 8, tmem.cell(lane, column));
}

}  // namespace softwarp::exec
