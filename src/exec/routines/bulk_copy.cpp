// cp.async.bulk, cp.reduce.async.bulk, st.async, red.async and st.bulk, and the response of try_cancel.
#include "exec/routines/bulk_copy.hpp"

#include "exec/async_observer.hpp"
#include "exec/atomics.hpp"
#include "exec/cluster.hpp"
#include "ir/cluster.hpp"

namespace softwarp::exec {
namespace {

using ir::AtomicOp;
using ir::BulkRoute;
using ir::BulkUse;

constexpr uint16_t kAllBytes = 0xffff;

class BulkCopy final : public AsyncOperation {
 public:
  BulkCopy(std::byte* to, const std::byte* from, uint32_t bytes, BulkUse use, uint16_t byte_mask = kAllBytes)
      : to_(to), from_(from), bytes_(bytes), use_(use), byte_mask_(byte_mask) {}
  // From registers.
  BulkCopy(std::byte* to, std::span<const std::byte> value, BulkUse use)
      : to_(to), bytes_(value.size()), use_(use), staged_(value.begin(), value.end()) {}

  void read_source() override { staged_.assign(from_, from_ + bytes_); }

  void perform() override {
    const std::byte* from = staged_.empty() ? from_ : staged_.data();
    if (use_.reduction != AtomicOp::None) {
      reduce(*issuer.warp->block, {.op = use_.reduction, .element_bytes = use_.count}, to_, {from, bytes_});
    } else if (byte_mask_ == kAllBytes) {
      std::memmove(to_, from, bytes_);
    } else {
      for (uint32_t i = 0; i < bytes_; ++i) {
        if (is_written(i)) to_[i] = from[i];
      }
    }
  }

  void list_ranges(std::vector<ByteRange>& ranges) const override {
    if (bytes_ == 0) return;
    if (from_) ranges.push_back({from_, bytes_, ByteRange::Use::Read});
    if (byte_mask_ == kAllBytes) {
      ranges.push_back(
          {to_, bytes_, use_.reduction == AtomicOp::None ? ByteRange::Use::Write : ByteRange::Use::Reduce});
      return;
    }
    for (uint32_t i = 0; i < bytes_; ++i) {
      if (is_written(i)) ranges.push_back({to_ + i, 1, ByteRange::Use::Write});
    }
  }

 private:
  bool is_written(uint32_t byte) const { return byte_mask_ >> byte % kChunkBytes & 1; }

  std::byte* to_;
  const std::byte* from_ = nullptr;
  uint32_t bytes_;
  BulkUse use_;
  uint16_t byte_mask_ = kAllBytes;
  std::vector<std::byte> staged_;
};

void store_value(Warp& warp, const Delivery& delivery, const void* value, BulkUse use) {
  const std::span bytes(static_cast<const std::byte*>(value), delivery.counted_bytes);
  deliver(warp, delivery, AsyncKind::Store, [&](SharedPlace to) {
    check_shared_range(to, bytes.size(), bytes.size());
    return std::make_unique<BulkCopy>(to.pointer(), bytes, use);
  });
}

}  // namespace

void check_shared_range(SharedPlace first, uint64_t bytes, unsigned alignment) {
  // A GPU hands out shared memory in pieces of this size.
  constexpr uint32_t kGranule = 128;
  if (first.offset % alignment != 0) {
    fail(Failure::MisalignedAddress, "shared address {:#x} is not aligned to {} bytes", first.offset, alignment);
  }
  const uint32_t size = first.block->shared_bytes;
  if (bytes > size + -size % kGranule || first.offset + bytes > size + -size % kGranule) {
    fail(Failure::IllegalAddress, "{} bytes at shared address {:#x} run past the block's {} bytes", bytes, first.offset,
         size);
  }
}

void deliver(Warp& warp, const Delivery& delivery, AsyncKind kind,
             const std::function<AsyncQueue::Operation(SharedPlace to)>& make_operation) {
  Cluster& cluster = *warp.block->cluster;
  const auto issue = [&](SharedPlace to, SharedPlace barrier) {
    cluster.async().issue(warp, Mask{1} << delivery.lane, kind, make_operation(to), barrier, delivery.counted_bytes);
  };
  if (delivery.route == BulkRoute::ToShared)
    return issue(cluster.locate(delivery.to), cluster.locate(delivery.barrier));
  for (const unsigned rank : LanesOf(delivery.blocks)) {
    const unsigned in_pair = delivery.barrier >> ir::kRankShift & 1;
    const unsigned signalled = delivery.route == BulkRoute::MulticastToPairs ? (rank & ~1U) | in_pair : rank;
    issue({&cluster.block(rank), delivery.to & ir::kOffsetMask},
          {&cluster.block(signalled), delivery.barrier & ir::kOffsetMask});
  }
}

void bulk_copy(const RoutineCall& call) {
  const BulkUse use = BulkUse::of(call.variant);
  Cluster& cluster = *call.warp.block->cluster;
  const auto operands_of = [&](unsigned lane) {
    return std::tuple(call.args[0].b32[lane], call.args[1].b64[lane], call.args[2].b32[lane], call.args[4].b32[lane]);
  };
  for (Mask left = call.mask, lanes = 0; left; left &= ~lanes) {
    lanes = same_stores(left, use, operands_of);
    const unsigned lane = std::countr_zero(lanes);
    const auto [shared, address, bytes, mask] = operands_of(lane);
    auto* const other = reinterpret_cast<std::byte*>(address);
    if (bytes % kChunkBytes != 0) {
      fail(Failure::IllegalInstruction, "a bulk copy's size must be a multiple of 16 bytes, but is {}", bytes);
    }
    if (address % kChunkBytes != 0) {
      fail(Failure::MisalignedAddress, "a bulk copy's address {:#x} is not aligned to 16 bytes", address);
    }
    if (use.route == BulkRoute::ToGlobal) {
      const SharedPlace from = cluster.locate(shared);
      check_shared_range(from, bytes, kChunkBytes);
      cluster.async().issue(call.warp, lanes, AsyncKind::Bulk,
                            std::make_unique<BulkCopy>(other, from.pointer(), bytes, use, mask));
      continue;
    }
    deliver(call.warp, {lane, use.route, shared, call.args[3].b32[lane], mask, bytes}, AsyncKind::Bulk,
            [&, size = bytes](SharedPlace to) {
              check_shared_range(to, size, kChunkBytes);
              return std::make_unique<BulkCopy>(to.pointer(), other, size, use);
            });
  }
}

void store_async(const RoutineCall& call) {
  const BulkUse use = BulkUse::of(call.variant);
  for (const unsigned lane : LanesOf(call.mask)) {
    uint32_t words[4];
    for (unsigned i = 0; i < std::size(words); ++i) words[i] = call.args[2 + i].b32[lane];
    store_value(call.warp, {lane, use.route, call.args[0].b32[lane], call.args[1].b32[lane], 0, use.count}, words, use);
  }
}

// Takes the response's address and the mbarrier's. The variant is a BulkRoute.
void cancel_cluster(const RoutineCall& call) {
  Cluster& cluster = *call.warp.block->cluster;
  const uint32_t all_blocks = (1U << cluster.blocks().size()) - 1;
  for (const unsigned lane : LanesOf(call.mask)) {
    ir::CancelResponse response{};
    if (const std::optional<Dim3> first = cluster.cancel_another()) response = {{first->x, first->y, first->z}, 1};
    const Delivery delivery{lane,       BulkRoute(call.variant), call.args[0].b32[lane], call.args[1].b32[lane],
                            all_blocks, sizeof response};
    store_value(call.warp, delivery, &response, {});
  }
}

// Takes a shared address and a size.
void zero_shared(const RoutineCall& call) {
  constexpr unsigned kAlignment = 8;
  AsyncObserver* observer = async_observer(*call.warp.block);
  for (const unsigned lane : LanesOf(call.mask)) {
    const SharedPlace first = call.warp.block->cluster->locate(call.args[0].b32[lane]);
    const uint64_t bytes = call.args[1].b64[lane];
    if (bytes % kAlignment != 0) {
      fail(Failure::IllegalInstruction, "st.bulk's size must be a multiple of 8 bytes, but is {}", bytes);
    }
    check_shared_range(first, bytes, kAlignment);
    if (observer && !observer->accessed(call.warp, Mask{1} << lane, {first.pointer(), bytes, ByteRange::Use::Write}))
      continue;
    std::memset(first.pointer(), 0, bytes);
  }
}

}  // namespace softwarp::exec
