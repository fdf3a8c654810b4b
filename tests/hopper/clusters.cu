// Clusters through the runtime: launches, graphs, occupancy and launch control. Prints what fails.
#include <cooperative_groups.h>

#include <algorithm>
#include <cstdio>
#include <cuda/ptx>

namespace cg = cooperative_groups;
namespace ptx = cuda::ptx;

constexpr int kBlocks = 600;

#define REQUIRE(condition) \
  if (!(condition)) std::printf("line %d: %s\n", __LINE__, #condition)

// Each block gives the sum of the numbers of its cluster's blocks.
__global__ void sum_cluster(int* out) {
  __shared__ int own;
  const cg::cluster_group cluster = cg::this_cluster();
  if (threadIdx.x == 0) own = blockIdx.x;
  cluster.sync();
  int sum = 0;
  for (unsigned rank = 0; rank < cluster.num_blocks(); ++rank) sum += *cluster.map_shared_rank(&own, rank);
  cluster.sync();
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

// Tiles of several warps keep their scratch memory in the block's reserved shared memory.
__global__ void __cluster_dims__(2) broadcast_in_large_tile(int* out) {
  const auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  cg::this_cluster().sync();
  const int value = tile.shfl(int(blockIdx.x + threadIdx.x), 40);
  __shared__ int own;
  if (threadIdx.x == 0) own = value;
  cg::this_cluster().sync();
  if (threadIdx.x == 0) out[blockIdx.x] = *cg::this_cluster().map_shared_rank(&own, blockIdx.x % 2);
  cg::this_cluster().sync();
}

// Counts a visit to its own tile, and to that of each block whose launch it cancels.
__global__ void __cluster_dims__(2) steal_work(int* visits, int* started) {
  __shared__ uint4 response;
  __shared__ uint64_t answered;
  const cg::cluster_group cluster = cg::this_cluster();
  if (threadIdx.x == 0) ptx::mbarrier_init(&answered, 1);
  if (threadIdx.x == 0) atomicAdd(started, 1);
  for (int tile = blockIdx.x, parity = 0;; parity ^= 1) {
    cluster.sync();
    if (threadIdx.x == 0) {
      atomicAdd(&visits[tile], 1);
      ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cluster, ptx::space_shared, &answered,
                                     sizeof response);
      if (cluster.block_rank() == 0) ptx::clusterlaunchcontrol_try_cancel_multicast(&response, &answered);
    }
    while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, &answered, parity)) {
    }
    if (!ptx::clusterlaunchcontrol_query_cancel_is_canceled(response)) break;
    tile = ptx::clusterlaunchcontrol_query_cancel_get_first_ctaid_x<int>(response) + cluster.block_rank();
  }
  cluster.sync();
}

bool has_sums(int* out, int size) {
  bool is_right = cudaDeviceSynchronize() == cudaSuccess;
  for (int block = 0; block < kBlocks; ++block)
    is_right &= out[block] == (block / size * size * 2 + size - 1) * size / 2;
  std::fill_n(out, kBlocks + 1, 0);
  return is_right;
}

int main() {
  cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, 0);
  REQUIRE(properties.clusterLaunch);
  int* out = nullptr;
  cudaMallocManaged(&out, (kBlocks + 1) * sizeof(int));
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cudaLaunchAttribute attribute{cudaLaunchAttributeClusterDimension};
  attribute.val.clusterDim = {4, 1, 1};
  const cudaLaunchConfig_t config{kBlocks, 64, 0, stream, &attribute, 1};

  REQUIRE(cudaLaunchKernelEx(&config, sum_cluster, out) == cudaSuccess && has_sums(out, 4));
  int count = 0;
  REQUIRE(cudaOccupancyMaxPotentialClusterSize(&count, sum_cluster, &config) == cudaSuccess && count == 8);
  REQUIRE(cudaOccupancyMaxActiveClusters(&count, sum_cluster, &config) == cudaSuccess);
  REQUIRE(count == properties.multiProcessorCount * properties.maxBlocksPerMultiProcessor / 4);

  cudaGraph_t graph;
  cudaGraphExec_t instance;
  attribute.val.clusterDim.x = 3;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaLaunchKernelEx(&config, sum_cluster, out);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&instance, graph);
  REQUIRE(cudaGraphLaunch(instance, stream) == cudaSuccess && has_sums(out, 3));

  broadcast_in_large_tile<<<2, 64>>>(out);
  REQUIRE(cudaDeviceSynchronize() == cudaSuccess && out[0] == 40 && out[1] == 41);

  std::fill_n(out, kBlocks + 1, 0);
  steal_work<<<kBlocks, 64>>>(out, out + kBlocks);
  REQUIRE(cudaDeviceSynchronize() == cudaSuccess && std::count(out, out + kBlocks, 1) == kBlocks);
  REQUIRE(out[kBlocks] < kBlocks);
  std::puts("done");
}
