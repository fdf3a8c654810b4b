// cp.async.bulk.tensor and cp.reduce.async.bulk.tensor.
#include <algorithm>

#include "exec/atomics.hpp"
#include "exec/cluster.hpp"
#include "exec/routines/bulk_copy.hpp"
#include "exec/routines/tensor_box.hpp"

namespace softwarp::exec {
namespace {

using ir::AtomicOp;
using ir::TensorMap;
using Type = TensorMap::Type;
using ChunkBytes = std::array<std::byte, kChunkBytes>;

constexpr unsigned kSharedAlignment = 128;
constexpr unsigned kMapAlignment = 64;

// To nearest even.
void round_to_tf32(std::byte* first, unsigned bytes) {
  constexpr uint32_t kDropped = 0x1fff;
  for (std::byte* at = first; at < first + bytes; at += sizeof(uint32_t)) {
    uint32_t bits = 0;
    std::memcpy(&bits, at, sizeof bits);
    const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
    bits = (is_nan ? 0x7fffffff : bits + kDropped / 2 + (bits >> 13 & 1)) & ~kDropped;
    std::memcpy(at, &bits, sizeof bits);
  }
}

// A store through a map of 6-bit elements takes each from the low bits of a byte.
ChunkBytes pack_six_bits(const ChunkBytes& spread) {
  __uint128_t packed = 0;
  for (unsigned i = 0; i < kChunkBytes; ++i) packed |= __uint128_t{uint8_t(spread[i]) & 0x3fU} << 6 * i;
  return std::bit_cast<ChunkBytes>(packed);
}

// The instruction names the operation, and the map its type.
Reduction reduction_for(AtomicOp op, const TensorMap& map) {
  using enum AtomicOp;
  Reduction reduction{op, map.element_bits() / 8, map.type == Type::F32Ftz || map.type == Type::TF32Ftz};
  const auto choose = [&](AtomicOp add, AtomicOp min, AtomicOp max, AtomicOp other) {
    reduction.op = op == Add ? add : op == MinU ? min : op == MaxU ? max : other;
  };
  const AtomicOp bitwise = op == Inc || op == Dec ? None : op;
  switch (map.type) {
    case Type::U32: break;
    case Type::U64: choose(Add, MinU, MaxU, bitwise); break;
    case Type::S32: choose(Add, MinS, MaxS, bitwise); break;
    case Type::S64: choose(None, MinS, MaxS, None); break;
    case Type::F16: choose(HalfAdd, HalfMin, HalfMax, None); break;
    case Type::BF16: choose(BrainAdd, BrainMin, BrainMax, None); break;
    default: choose(map.is_float() ? FAdd : None, None, None, None);
  }
  if (op != None && reduction.op == None) {
    fail(Failure::IllegalInstruction, "the tensor map's type does not have this reduction");
  }
  return reduction;
}

// Joins a range to the last if it follows that.
void append(std::vector<ByteRange>& ranges, const ByteRange& range) {
  if (!ranges.empty() && ranges.back().use == range.use && ranges.back().first + ranges.back().bytes == range.first) {
    ranges.back().bytes += range.bytes;
  } else {
    ranges.push_back(range);
  }
}

class TensorCopy : public AsyncOperation {
 protected:
  TensorCopy(const TensorBox& box, SharedPlace tile) : box_(box), tile_(tile) {
    check_shared_range(tile, box.shared_bytes(), kSharedAlignment);
  }

  // A list for each thread, since a fault would leak one on the stack.
  const std::vector<uint64_t>& rows() const {
    thread_local std::vector<uint64_t> rows;
    box_.list_rows(rows);
    return rows;
  }

  // Calls visit(shared address, global pointer, bytes inside the tensor) for each chunk.
  template <typename Visit>
  void for_each_chunk(Visit visit) const {
    uint32_t start = tile_.offset;
    for (const uint64_t row : rows()) {
      for (unsigned i = 0; i < box_.chunks_in_row(); ++i) {
        const TensorBox::Chunk chunk = box_.chunk(i);
        visit(box_.swizzled(start + i * kChunkBytes), reinterpret_cast<std::byte*>(row + chunk.offset),
              row ? chunk.bytes : 0);
      }
      start += box_.pitch();
    }
  }

  void list_tile(std::vector<ByteRange>& ranges, ByteRange::Use use) const {
    const unsigned span = std::max(box_.map().swizzle_bytes(), kChunkBytes);
    if (box_.chunks_in_row() * kChunkBytes % span == 0) {
      ranges.push_back({tile_.pointer(), box_.shared_bytes(), use});
      return;
    }
    for_each_chunk([&](uint32_t address, std::byte*, unsigned) {
      append(ranges, {tile_.block->shared + address, kChunkBytes, use});
    });
  }

  TensorBox box_;
  SharedPlace tile_;
};

class TensorLoad final : public TensorCopy {
 public:
  TensorLoad(const TensorBox& box, SharedPlace tile) : TensorCopy(box, tile) {}

  void perform() override {
    const TensorMap& map = box_.map();
    const bool rounds = map.type == Type::TF32 || map.type == Type::TF32Ftz;
    const bool flips = map.atom == TensorMap::Atom::Bytes32Flipped;
    ChunkBytes filler{};
    for (unsigned i = 0; i < kChunkBytes && map.fills_with_nan; ++i) filler[i] = std::byte(i % 2 ? 0x7f : 0xf7);
    if (box_.has_plain_rows() && !rounds && !flips) return copy_plain_rows(filler);

    for_each_chunk([&](uint32_t address, const std::byte* from, unsigned bytes) {
      ChunkBytes chunk = filler;
      if (bytes != 0) std::memcpy(chunk.data(), from, bytes);
      if (rounds) round_to_tf32(chunk.data(), bytes);
      if (box_.swaps_halves(address)) std::ranges::rotate(chunk, chunk.begin() + kChunkBytes / 2);
      std::memcpy(tile_.block->shared + address, chunk.data(), kChunkBytes);
    });
  }

  void list_ranges(std::vector<ByteRange>& ranges) const override {
    for_each_chunk([&](uint32_t, const std::byte* from, unsigned bytes) {
      if (bytes != 0) append(ranges, {from, bytes, ByteRange::Use::Read});
    });
    list_tile(ranges, ByteRange::Use::Write);
  }

 private:
  void copy_plain_rows(const ChunkBytes& filler) const {
    // Copies, which the stores below cannot change.
    const TensorBox box = box_;
    std::byte* const shared = tile_.block->shared;
    const int64_t first = box.chunk(0).offset;
    uint32_t start = tile_.offset;
    for (const uint64_t row : rows()) {
      const std::byte* from = row ? reinterpret_cast<const std::byte*>(row + first) : filler.data();
      const size_t step = row ? kChunkBytes : 0;
      for (unsigned i = 0; i < box.chunks_in_row(); ++i)
        std::memcpy(shared + box.swizzled(start + i * kChunkBytes), from + i * step, kChunkBytes);
      start += box.pitch();
    }
  }
};

// It writes whole chunks, even past the end of a row.
class TensorStore final : public TensorCopy {
 public:
  TensorStore(const TensorBox& box, SharedPlace tile, AtomicOp op)
      : TensorCopy(box, tile), reduction_(reduction_for(op, box.map())) {
    if (box.map().type == Type::PaddedB4) {
      fail(Failure::IllegalInstruction, "a tensor map of padded 4-bit elements is for loads only");
    }
  }

  void read_source() override {
    const uint64_t bytes = box_.shared_bytes();
    staged_.assign(tile_.pointer(), tile_.pointer() + bytes + -bytes % kSharedAlignment);
  }

  void perform() override {
    const std::byte* tile = staged_.empty() ? tile_.pointer() : staged_.data();
    const bool is_plain = reduction_.op == AtomicOp::None && !box_.map().is_padded();
    for_each_chunk([&](uint32_t address, std::byte* to, unsigned bytes) {
      if (bytes == 0) return;
      ChunkBytes chunk;
      std::memcpy(chunk.data(), tile + (address - tile_.offset), kChunkBytes);
      if (box_.swaps_halves(address)) std::ranges::rotate(chunk, chunk.begin() + kChunkBytes / 2);
      if (is_plain) {
        std::memcpy(to, chunk.data(), kChunkBytes);
      } else if (box_.map().is_padded()) {
        std::memcpy(to, pack_six_bits(chunk).data(), box_.chunk_bytes());
      } else {
        reduce(*tile_.block, reduction_, to, chunk);
      }
    });
  }

  void list_ranges(std::vector<ByteRange>& ranges) const override {
    list_tile(ranges, ByteRange::Use::Read);
    const auto use = reduction_.op == AtomicOp::None ? ByteRange::Use::Write : ByteRange::Use::Reduce;
    for_each_chunk([&](uint32_t, const std::byte* to, unsigned bytes) {
      if (bytes != 0) append(ranges, {to, box_.chunk_bytes(), use});
    });
  }

 private:
  Reduction reduction_;
  std::vector<std::byte> staged_;
};

TensorBox::Operands read_operands(const RoutineCall& call, unsigned lane) {
  TensorBox::Operands operands;
  const Lanes* next = call.args + 4;
  for (int32_t& coordinate : operands.coordinates) coordinate = int32_t(next++->b32[lane]);
  for (uint16_t& offset : operands.offsets) offset = next++->b16[lane];
  return operands;
}

TensorMap read_map(const RoutineCall& call, unsigned lane) {
  const uint64_t address = call.args[1].b64[lane];
  if (address - ir::kLocalWindow < ir::kWindowBytes) {
    fail(Failure::IllegalAddress,
         "the tensor map is in local memory; a kernel's parameter must be const __grid_constant__ to be one");
  }
  if (call.warp.block->cluster->find(reinterpret_cast<const void*>(address))) {
    fail(Failure::IllegalAddress, "the tensor map is in shared memory");
  }
  if (address % kMapAlignment != 0) {
    fail(Failure::MisalignedAddress, "the tensor map at {:#x} is not aligned to {} bytes", address, kMapAlignment);
  }
  TensorMap map;
  std::memcpy(&map, reinterpret_cast<const void*>(address), sizeof map);
  return map;
}

}  // namespace

void tensor_copy(const RoutineCall& call) {
  const auto use = ir::BulkUse::of(call.variant);
  Cluster& cluster = *call.warp.block->cluster;
  const auto operands_of = [&](unsigned lane) {
    return std::tuple(call.args[0].b32[lane], call.args[1].b64[lane], read_operands(call, lane).coordinates);
  };
  for (Mask left = call.mask, lanes = 0; left; left &= ~lanes) {
    lanes = same_stores(left, use, operands_of);
    const unsigned lane = std::countr_zero(lanes);
    const TensorBox box(read_map(call, lane), use, read_operands(call, lane));
    const uint32_t shared = call.args[0].b32[lane];
    if (use.route == ir::BulkRoute::ToGlobal) {
      cluster.async().issue(call.warp, lanes, AsyncKind::Bulk,
                            std::make_unique<TensorStore>(box, cluster.locate(shared), use.reduction));
      continue;
    }
    const Delivery delivery{
        lane, use.route, shared, call.args[2].b32[lane], call.args[3].b32[lane], uint32_t(box.counted_bytes())};
    deliver(call.warp, delivery, AsyncKind::Bulk,
            [&](SharedPlace to) { return std::make_unique<TensorLoad>(box, to); });
  }
}

}  // namespace softwarp::exec
