#pragma once

#include <bit>
#include <cstdint>

#include "ir/ir.hpp"

namespace softwarp::exec {

using ir::kWarpSize;

// One bit for each lane.
using Mask = uint32_t;
constexpr Mask kAllLanes = ~Mask{0};

// A value in each lane of a warp. Its IR type says which member holds it.
union alignas(64) Lanes {
  Mask b1;
  uint16_t b16[kWarpSize];
  uint32_t b32[kWarpSize];
  uint64_t b64[kWarpSize];
  float f32[kWarpSize];
  double f64[kWarpSize];
};

// for (unsigned lane : LanesOf(mask))
class LanesOf {
 public:
  explicit LanesOf(Mask mask) : mask_(mask) {}
  LanesOf begin() const { return *this; }
  LanesOf end() const { return LanesOf(0); }
  unsigned operator*() const { return std::countr_zero(mask_); }
  void operator++() { mask_ &= mask_ - 1; }
  bool operator==(const LanesOf&) const = default;

 private:
  Mask mask_;
};

}  // namespace softwarp::exec
