// cp.async, and the groups that it and bulk copies are awaited in.
#include <algorithm>

#include "exec/async_observer.hpp"
#include "exec/cluster.hpp"
#include "exec/routine.hpp"
#include "ir/async.hpp"

namespace softwarp::exec {
namespace {

constexpr unsigned kCacheLineBytes = 64;

// One instruction's copies, for a whole warp.
template <unsigned Bytes>
class WarpCopy final : public AsyncOperation {
 public:
  explicit WarpCopy(const RoutineCall& call) {
    std::memcpy(to_, call.args[0].b32, sizeof to_);
    std::memcpy(from_, call.args[1].b64, sizeof from_);
    const uint32_t* sizes = call.args[2].b32;
    uint64_t from_bits = 0;
    uint32_t to_bits = 0;
    uint32_t other_sizes = 0;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) from_bits |= call.args[1].b64[lane];
    for (unsigned lane = 0; lane < kWarpSize; ++lane) to_bits |= call.args[0].b32[lane];
    for (unsigned lane = 0; lane < kWarpSize; ++lane) other_sizes |= sizes[lane] ^ Bytes;
    is_plain_ = call.mask == kAllLanes && other_sizes == 0;
    if (!is_plain_) {
      for (unsigned lane = 0; lane < kWarpSize; ++lane) read_[lane] = uint8_t(std::min(sizes[lane], Bytes));
    }
    if ((from_bits | to_bits) % Bytes != 0) check_alignment(call.mask);
    // Neighbouring lanes mostly read one cache line, which is then there by the time of the wait.
    for (unsigned lane = 0; lane < kWarpSize; lane += kCacheLineBytes / Bytes) __builtin_prefetch(from(lane), 0, 2);
  }

  void perform() override {
    const Block& block = *issuer.warp->block;
    if (is_plain_) {
      // All loads come first, since many virtual machines let none pass a store whose address is unknown.
      constexpr unsigned kBatch = 8;
      for (unsigned first = 0; first < kWarpSize; first += kBatch) {
        std::array<std::byte, Bytes> values[kBatch];
        std::byte* targets[kBatch];
        for (unsigned i = 0; i < kBatch; ++i) std::memcpy(&values[i], from(first + i), Bytes);
        for (unsigned i = 0; i < kBatch; ++i) targets[i] = shared_pointer(block, to_[first + i]);
        for (unsigned i = 0; i < kBatch; ++i) std::memcpy(targets[i], &values[i], Bytes);
      }
      return;
    }
    for (const unsigned lane : LanesOf(issuer.lanes)) {
      std::byte* to = shared_pointer(block, to_[lane]);
      if (read_[lane] == Bytes) {
        std::memcpy(to, from(lane), Bytes);
        continue;
      }
      std::memset(to, 0, Bytes);
      if (read_[lane] != 0) std::memcpy(to, from(lane), read_[lane]);
    }
  }

  void list_ranges(std::vector<ByteRange>& ranges) const override {
    for (const unsigned lane : LanesOf(issuer.lanes)) {
      if (bytes_read(lane) != 0) ranges.push_back({from(lane), bytes_read(lane), ByteRange::Use::Read});
      ranges.push_back({shared_pointer(*issuer.warp->block, to_[lane]), Bytes, ByteRange::Use::Write});
    }
  }

 private:
  const std::byte* from(unsigned lane) const { return reinterpret_cast<const std::byte*>(from_[lane]); }
  unsigned bytes_read(unsigned lane) const { return is_plain_ ? Bytes : read_[lane]; }

  void check_alignment(Mask lanes) const {
    for (const unsigned lane : LanesOf(lanes)) {
      if (to_[lane] % Bytes == 0 && (bytes_read(lane) == 0 || from_[lane] % Bytes == 0)) continue;
      fail(Failure::MisalignedAddress, "misaligned {}-byte cp.async from {:#x} to shared address {:#x}", Bytes,
           from_[lane], to_[lane]);
    }
  }

  uint64_t from_[kWarpSize];
  uint32_t to_[kWarpSize];
  uint8_t read_[kWarpSize];  // unless it is plain; zeros follow
  bool is_plain_;            // every lane copies all of its bytes
};

AsyncQueue& queue_of(const RoutineCall& call) { return call.warp.block->cluster->async(); }

AsyncKind kind_of(const RoutineCall& call) {
  return ir::GroupKind(call.variant) == ir::GroupKind::Copy ? AsyncKind::Copy : AsyncKind::Bulk;
}

template <unsigned Bytes>
void issue_copy(const RoutineCall& call) {
  queue_of(call).issue(call.warp, call.mask, AsyncKind::Copy, std::make_unique<WarpCopy<Bytes>>(call));
}

}  // namespace

void copy_async(const RoutineCall& call) {
  if (call.variant == 4) issue_copy<4>(call);
  if (call.variant == 8) issue_copy<8>(call);
  if (call.variant == 16) issue_copy<16>(call);
}

void commit_group(const RoutineCall& call) { queue_of(call).commit(call.warp, call.mask, kind_of(call)); }

void wait_group(const RoutineCall& call) {
  const uint32_t spared = call.args[0].b32[*LanesOf(call.mask)];
  if (ir::GroupKind(call.variant) == ir::GroupKind::BulkReads) {
    queue_of(call).wait_for_reads(call.warp, call.mask, kind_of(call), spared);
  } else {
    queue_of(call).wait(call.warp, call.mask, kind_of(call), spared);
  }
}

void proxy_fence(const RoutineCall& call) {
  if (AsyncObserver* observer = async_observer(*call.warp.block))
    observer->proxy_fenced(call.warp, call.mask, ir::ProxyFenceSpaces(call.variant));
}

}  // namespace softwarp::exec
