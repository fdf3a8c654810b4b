// cp.async, and the groups that it and bulk copies are awaited in.
#include <algorithm>

#include "exec/async_observer.hpp"
#include "exec/cluster.hpp"
#include "exec/routine.hpp"
#include "ir/async.hpp"

namespace softwarp::exec {
namespace {

// One instruction's copies, for a whole warp.
template <unsigned Bytes>
class WarpCopy final : public AsyncOperation {
 public:
  explicit WarpCopy(const RoutineCall& call) {
    uint32_t misaligned = 0;
    uint32_t least = Bytes;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      to_[lane] = call.args[0].b32[lane];
      from_[lane] = call.args[1].b64[lane];
      read_[lane] = uint8_t(std::min(call.args[2].b32[lane], Bytes));
      misaligned |= to_[lane] | uint32_t(from_[lane]);
      least = std::min(least, call.args[2].b32[lane]);
    }
    is_plain_ = call.mask == kAllLanes && least == Bytes;
    if (misaligned % Bytes != 0) check_alignment(call.mask);
  }

  void perform() override {
    const Block block = *issuer.warp->block;  // A copy, which the stores below cannot change.
    if (is_plain_) {
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        std::memcpy(shared_pointer(block, to_[lane]), from(lane), Bytes);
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
      if (read_[lane] != 0) ranges.push_back({from(lane), read_[lane], ByteRange::Use::Read});
      ranges.push_back({shared_pointer(*issuer.warp->block, to_[lane]), Bytes, ByteRange::Use::Write});
    }
  }

 private:
  const std::byte* from(unsigned lane) const { return reinterpret_cast<const std::byte*>(from_[lane]); }

  void check_alignment(Mask lanes) const {
    for (const unsigned lane : LanesOf(lanes)) {
      if (to_[lane] % Bytes == 0 && (read_[lane] == 0 || from_[lane] % Bytes == 0)) continue;
      fail(Failure::MisalignedAddress, "misaligned {}-byte cp.async from {:#x} to shared address {:#x}", Bytes,
           from_[lane], to_[lane]);
    }
  }

  uint64_t from_[kWarpSize];
  uint32_t to_[kWarpSize];
  uint8_t read_[kWarpSize];  // zeros follow
  bool is_plain_;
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
