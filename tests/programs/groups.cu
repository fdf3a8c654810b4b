#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include "check.hpp"

namespace cg = cooperative_groups;

static __global__ void sum_tiles(int* out) {
  __shared__ int own[128];
  const int t = threadIdx.x;
  own[t] = t;
  const auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  const int sum = cg::reduce(tile, 1000, cg::plus<int>());
  __syncthreads();
  out[t] = sum + own[127 - t];
}

CASE(tiles_of_several_warps_leave_shared_variables_alone) {
  int* out = zeros(128);
  sum_tiles<<<1, 128>>>(out);
  const auto sums = download(out, 128);
  for (int t = 0; t < 128; ++t) EXPECT_EQ(sums[t], 64000 + 127 - t);
}
