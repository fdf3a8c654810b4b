// tcgen05's instructions but mma: they allocate tensor memory and move data in it.
#include <algorithm>
#include <cstring>

#include "exec/tensor/operands.hpp"
#include "exec/tensor/shared_matrix.hpp"
#include "exec/tensor/tmem.hpp"

namespace softwarp::exec {
namespace {

using ir::TmemMove;
using ir::TmemMoveShape;

constexpr unsigned kQuarter = Tmem::kQuarterLanes;
constexpr unsigned kMostRegisters = ir::kMaxResults;

AsyncQueue& queue_of(const RoutineCall& call) { return call.warp.block->cluster->async(); }

// Which cells the registers of a tcgen05.ld or .st stand for. A thread and a register each add an offset of their own.
class Cells {
 public:
  explicit Cells(const RoutineCall& call) : move_(constant_operand<TmemMove>(call)) {
    const uint32_t address = call.args[1].b32[first_lane(call)];
    const unsigned quarter = call.warp.index % 4;
    const unsigned lanes = move_.shape == TmemMoveShape::k32x32b ? kQuarter : kQuarter / 2;
    // Libraries rely on a GPU's taking the warp's own quarter when the address names the first.
    const unsigned named = tmem_lane(address) / kQuarter;
    if ((named != 0 && named != quarter) || tmem_lane(address) % lanes != 0) {
      fail(Failure::IllegalAddress,
           "warp {} reaches lanes {} to {} of tensor memory, {} at a time, but the address names lane {}",
           call.warp.index, quarter * kQuarter, quarter * kQuarter + kQuarter - 1, lanes, tmem_lane(address));
    }
    const unsigned lane = quarter * kQuarter + tmem_lane(address) % kQuarter;
    for (unsigned thread = 0; thread < kWarpSize; ++thread) threads_[thread] = of_thread(thread);

    const uint32_t least = of_register(move_.first) % Tmem::kPitch;
    const uint32_t most =
        (of_register(move_.first + move_.count - 1) + threads_[move_.shape == TmemMoveShape::k16x32bx2 ? 0 : 31]) %
        Tmem::kPitch;
    const auto bands = uint8_t((lanes == kQuarter ? 3 : 1) << lane / 16);
    regions_[0] = regions_[1] = {tmem_column(address) + least, most - least + 1 + move_.packs, bands};
    regions_[1].column += move_.split;
    Tmem& tmem = Tmem::of(*call.warp.block);
    for (const TmemRegion& region : regions_) tmem.require(region, "the data");
    corner_ = tmem.cell(lane, tmem_column(address));
  }

  unsigned count() const { return move_.count; }
  std::span<const TmemRegion> regions() const { return regions_; }

  void load(Lanes* registers) const {
    for (unsigned r = 0; r < move_.count; ++r) {
      const uint32_t* cells = corner_ + of_register(move_.first + r);
      for (unsigned thread = 0; thread < kWarpSize; ++thread) {
        const uint32_t* cell = cells + threads_[thread];
        registers[r].b32[thread] = move_.packs ? (cell[0] & 0xffff) | cell[1] << 16 : cell[0];
      }
    }
  }

  void store(const uint32_t (*registers)[kWarpSize]) const {
    for (unsigned r = 0; r < move_.count; ++r) {
      uint32_t* cells = corner_ + of_register(move_.first + r);
      for (unsigned thread = 0; thread < kWarpSize; ++thread) {
        uint32_t* cell = cells + threads_[thread];
        const uint32_t word = registers[r][thread];
        cell[0] = move_.packs ? word & 0xffff : word;
        if (move_.packs) cell[1] = word >> 16;
      }
    }
  }

 private:
  uint32_t offset(unsigned lane, unsigned word) const { return lane * Tmem::kPitch + (word << move_.packs); }

  uint32_t of_thread(unsigned thread) const {
    switch (move_.shape) {
      case TmemMoveShape::k32x32b: return offset(thread, 0);
      case TmemMoveShape::k16x32bx2: return offset(thread % 16, 0) + thread / 16 * move_.split;
      case TmemMoveShape::k16x64b: return offset(thread / 4 + thread % 2 * 8, thread / 2 % 2);
      case TmemMoveShape::k16x128b: return offset(thread / 4, thread % 4);
      default: return offset(thread / 4, thread % 4 * 2);
    }
  }

  uint32_t of_register(unsigned r) const {
    switch (move_.shape) {
      case TmemMoveShape::k16x64b: return offset(0, r * 2);
      case TmemMoveShape::k16x128b: return offset(r % 2 * 8, r / 2 * 4);
      case TmemMoveShape::k16x256b: return offset(r / 2 % 2 * 8, r / 4 * 8 + r % 2);
      default: return offset(0, r);
    }
  }

  TmemMove move_;
  uint32_t* corner_;
  uint32_t threads_[kWarpSize];
  TmemRegion regions_[2];
};

class Store final : public AsyncOperation {
 public:
  explicit Store(const RoutineCall& call) : cells_(call) {
    for (unsigned r = 0; r < cells_.count(); ++r) std::copy_n(call.args[2 + r].b32, kWarpSize, registers_[r]);
  }

  std::span<const TmemRegion> regions() const { return cells_.regions(); }

  void perform() override {
    cells_.store(registers_);
    Tmem::of(*issuer.warp->block).end_write(issuer);
  }
  void list_ranges(std::vector<ByteRange>&) const override {}

 private:
  Cells cells_;
  uint32_t registers_[kMostRegisters][kWarpSize];
};

// Each block of a pair copies from its own shared memory to its own tensor memory.
class Copy final : public AsyncOperation {
 public:
  Copy(std::vector<Block*> blocks, ir::TmemCopy copy, uint32_t address, uint64_t descriptor)
      : blocks_(std::move(blocks)),
        copy_(copy),
        address_(address),
        layout_(SharedLayout::of_tcgen05(descriptor, false)) {}

  TmemRegion region() const { return {tmem_column(address_), copy_.row_bytes / 4U}; }

  void perform() override {
    for (Block* block : blocks_) {
      Tmem& tmem = Tmem::of(*block);
      for (unsigned i = 0; i < (copy_.shape == ir::TmemCopyShape::k4Rows ? 4 : Tmem::kLanes); ++i) {
        const unsigned lane = (copy_.shape == ir::TmemCopyShape::k4Rows ? i * kQuarter : i) + tmem_lane(address_);
        copy_row(*block, row_for(i), tmem.cell(lane % Tmem::kLanes, tmem_column(address_)));
      }
      tmem.end_write(issuer);
    }
  }

  void list_ranges(std::vector<ByteRange>& ranges) const override {
    const unsigned rows = copy_.shape == ir::TmemCopyShape::k4Rows ? 4 : row_for(Tmem::kLanes - 1) + 1;
    for (const Block* block : blocks_)
      SharedMatrix{block->shared, layout_, ir::Encoding::U8, 0, rows, copy_.row_bytes}.list_ranges(ranges);
  }

 private:
  unsigned row_for(unsigned lane) const {
    switch (copy_.shape) {
      case ir::TmemCopyShape::k64RowsTo02And13: return lane % 64;
      case ir::TmemCopyShape::k64RowsTo01And23: return lane / 64 * kQuarter + lane % kQuarter;
      case ir::TmemCopyShape::k32RowsToAll: return lane % kQuarter;
      default: return lane;
    }
  }

  void copy_row(const Block& block, unsigned row, uint32_t* cells) const {
    for (unsigned chunk = 0; chunk < copy_.row_bytes / SharedLayout::kChunkBytes; ++chunk, cells += 4) {
      uint8_t bytes[SharedLayout::kChunkBytes];
      const std::byte* from = block.shared + layout_.address(row, chunk);
      if (copy_.packed_bits == 0) {
        std::memcpy(bytes, from, sizeof bytes);
      } else {
        widen_to_bytes(from, copy_.packed_bits, bytes);
        for (uint8_t& code : bytes) code <<= 6 - copy_.packed_bits;
      }
      std::memcpy(cells, bytes, sizeof bytes);
    }
  }

  std::vector<Block*> blocks_;
  ir::TmemCopy copy_;
  uint32_t address_;
  SharedLayout layout_;
};

class Shift final : public AsyncOperation {
 public:
  Shift(std::vector<Block*> blocks, uint32_t address) : blocks_(std::move(blocks)), address_(address) {
    if (tmem_lane(address) % kQuarter != 0 || tmem_lane(address) >= Tmem::kLanes)
      fail(Failure::IllegalAddress, "a shift starts at lane 0, 32, 64 or 96 of tensor memory, not {}",
           tmem_lane(address));
  }

  TmemRegion region() const { return {tmem_column(address_), 8, uint8_t(3 << tmem_lane(address_) / 16)}; }

  void perform() override {
    for (Block* block : blocks_) {
      shift_quarter(Tmem::of(*block), tmem_lane(address_), tmem_column(address_));
      Tmem::of(*block).end_write(issuer);
    }
  }
  void list_ranges(std::vector<ByteRange>&) const override {}

 private:
  std::vector<Block*> blocks_;
  uint32_t address_;
};

template <typename Operation, typename... Args>
void issue(const RoutineCall& call, unsigned lane, bool is_for_pair, Args... args) {
  const std::vector<Block*> blocks = cta_group(*call.warp.block, is_for_pair);
  auto operation = std::make_unique<Operation>(blocks, args...);
  const Issuer issuer = queue_of(call).upcoming_issuer(call.warp, 1U << lane, AsyncKind::TensorCore);
  for (const Block* block : blocks) {
    Tmem::of(*block).require(operation->region(), "the destination");
    Tmem::of(*block).begin_write(issuer, operation->region());
  }
  queue_of(call).issue(call.warp, 1U << lane, AsyncKind::TensorCore, std::move(operation));
}

}  // namespace

// The blocks of a pair make the same requests, and so get the same addresses without meeting.
void manage_tmem(const RoutineCall& call) {
  Tmem& tmem = Tmem::of(*call.warp.block);
  const uint32_t columns = call.args[0].b32[first_lane(call)];
  switch (ir::TmemRequest(call.variant)) {
    case ir::TmemRequest::Allocate:
      std::fill_n(call.results[0].b32, kWarpSize, tmem.allocate(columns).value_or(ir::kNoTmem));
      return;
    case ir::TmemRequest::Free: return tmem.free(call.args[1].b32[first_lane(call)], columns);
    case ir::TmemRequest::Relinquish: return tmem.relinquish();
  }
}

// A register's readers wait for it by themselves, so there is nothing to gain from loading late.
void load_tmem(const RoutineCall& call) {
  const Cells cells(call);
  for (const AsyncKind writer : {AsyncKind::TensorCore, AsyncKind::TensorStore}) {
    for (const TmemRegion& region : cells.regions())
      Tmem::of(*call.warp.block).note_read(call.warp, call.mask, region, writer);
  }
  cells.load(call.results);
}

void store_tmem(const RoutineCall& call) {
  auto store = std::make_unique<Store>(call);
  const Issuer issuer = queue_of(call).upcoming_issuer(call.warp, call.mask, AsyncKind::TensorStore);
  for (const TmemRegion& region : store->regions()) Tmem::of(*call.warp.block).begin_write(issuer, region);
  queue_of(call).issue(call.warp, call.mask, AsyncKind::TensorStore, std::move(store));
}

void await_tmem_stores(const RoutineCall& call) {
  queue_of(call).commit(call.warp, call.mask, AsyncKind::TensorStore);
  queue_of(call).wait(call.warp, call.mask, AsyncKind::TensorStore, 0);
}

void copy_to_tmem(const RoutineCall& call) {
  const auto copy = constant_operand<ir::TmemCopy>(call);
  for (const unsigned lane : LanesOf(call.mask))
    issue<Copy>(call, lane, copy.is_for_pair, copy, call.args[1].b32[lane], call.args[2].b64[lane]);
}

// The variant says whether it is for a pair.
void shift_tmem(const RoutineCall& call) {
  for (const unsigned lane : LanesOf(call.mask)) issue<Shift>(call, lane, call.variant, call.args[0].b32[lane]);
}

// The operands are the mbarrier's address in the cluster and, if the variant is set, a bit for each block to tell.
void commit_tmem(const RoutineCall& call) {
  Cluster& cluster = *call.warp.block->cluster;
  for (const unsigned lane : LanesOf(call.mask)) {
    const SharedPlace barrier = cluster.locate(call.args[0].b32[lane]);
    const Mask ranks = call.variant ? call.args[1].b16[lane] : 1U << barrier.block->rank;
    for (const unsigned rank : LanesOf(ranks))
      cluster.async().arrive_after(call.warp, 1U << lane, AsyncKind::TensorCore,
                                   {&cluster.block(rank), barrier.offset});
  }
}

}  // namespace softwarp::exec
