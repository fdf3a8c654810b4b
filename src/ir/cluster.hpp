// Addresses in a cluster's shared memory. As on a GPU, the block's rank stands above the offset. The blocks' memories
// lie as far apart on the host, so that a .shared::cluster address and a generic one differ by a constant.
#pragma once

#include <cstdint>

namespace softwarp::ir {

constexpr unsigned kRankShift = 24;
constexpr uint32_t kOffsetMask = (1U << kRankShift) - 1;

}  // namespace softwarp::ir
