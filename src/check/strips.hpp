// A warp's access as a few ranges, which can be checked without looking at each lane.
#pragma once

#include <array>
#include <span>

#include "interp/memory_access.hpp"

namespace softwarp::check {

// Neighbouring lanes whose addresses rise in equal steps, without overlap, or are all the same.
struct Strip {
  uint64_t address;
  uint16_t stride;
  uint8_t bytes;  // for each lane
  uint8_t first_lane;
  uint8_t count;

  exec::Mask lanes() const { return exec::kAllLanes >> (exec::kWarpSize - count) << first_lane; }
  uint64_t extent() const { return uint64_t{stride} * (count - 1) + bytes; }
  bool has_gaps() const { return stride > bytes; }

  // Calls visit(address, bytes) on the ranges that it covers.
  template <typename Visit>
  void for_each_range(Visit visit) const {
    if (!has_gaps()) return visit(address, extent());
    for (unsigned i = 0; i < count; ++i) visit(address + uint64_t{i} * stride, bytes);
  }
  // Splits off the first lanes.
  Strip take(unsigned taken) {
    const Strip head{address, stride, bytes, first_lane, uint8_t(taken)};
    address += uint64_t{taken} * stride;
    first_lane += taken;
    count -= taken;
    return head;
  }
};

class Strips {
 public:
  explicit Strips(const interp::MemoryAccess& access) {
    constexpr uint64_t kMaxStride = 256;
    for (exec::Mask left = access.lanes; left;) {
      const unsigned first = std::countr_zero(left);
      const unsigned most = std::countr_one(left >> first);
      const uint64_t* const addresses = access.addresses + first;
      uint64_t stride = most > 1 ? addresses[1] - addresses[0] : 0;
      unsigned count = 1;
      if (stride <= kMaxStride && (stride & (access.bytes - 1)) == 0) {
        while (count < most && addresses[count] - addresses[count - 1] == stride) ++count;
      }
      if (count == 1) stride = access.bytes;
      const Strip strip{addresses[0], uint16_t(stride), uint8_t(access.bytes), uint8_t(first), uint8_t(count)};
      strips_[size_++] = strip;
      left ^= strip.lanes();
      lowest = std::min(lowest, strip.address);
      highest = std::max({highest, strip.address, addresses[count - 1]});
      is_aligned &= (strip.address & (access.bytes - 1)) == 0;
    }
  }

  const Strip* begin() const { return strips_.data(); }
  const Strip* end() const { return strips_.data() + size_; }

  uint64_t lowest = UINT64_MAX;
  uint64_t highest = 0;  // at which a lane starts
  bool is_aligned = true;

 private:
  std::array<Strip, exec::kWarpSize> strips_;
  unsigned size_ = 0;
};

}  // namespace softwarp::check
