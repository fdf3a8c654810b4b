// Float activations times weights in ggml's Q4_K format, for one token (GEMV) and for several (GEMM).
#include <cuda_fp16.h>

#include "../example.cuh"

constexpr int kBlockWeights = 256;
constexpr int kWarps = 4;

// Eight groups of 32 weights. Each run of 32 bytes holds one group in its low nibbles and the next in its high ones.
struct BlockQ4K {
  __half d, dmin;
  uint8_t scales[12];  // six bits of scale and six of minimum for each group
  uint8_t codes[128];
};
static_assert(sizeof(BlockQ4K) == 144);

// A weight of the group is x * code - y.
__host__ __device__ inline float2 scale_and_minimum(const BlockQ4K& block, int group) {
  const uint8_t* s = block.scales + group % 4;
  const int scale = group < 4 ? s[0] & 63 : (s[8] & 15) | s[0] >> 6 << 4;
  const int minimum = group < 4 ? s[4] & 63 : s[8] >> 4 | s[4] >> 6 << 4;
  return {__half2float(block.d) * scale, __half2float(block.dmin) * minimum};
}

// out[token][row] = x[token] . weights[row]. A warp unpacks a row once for kTokens tokens, eight weights to a lane.
template <int kTokens>
__global__ void q4k_product(const BlockQ4K* weights, const float4* x, float* out, int rows, int k) {
  const int lane = threadIdx.x, run = lane / 8, blocks = k / kBlockWeights;
  const int row = blockIdx.x * kWarps + threadIdx.y, first_token = blockIdx.y * kTokens;
  if (row >= rows) return;
  float sums[kTokens] = {};
  for (int b = 0; b < blocks; ++b) {
    const BlockQ4K& block = weights[row * blocks + b];
    const uint32_t codes = reinterpret_cast<const uint32_t*>(block.codes)[lane];
    for (int high = 0; high < 2; ++high) {
      const int group = 2 * run + high;
      const float2 affine = scale_and_minimum(block, group);
      float w[4];
      for (int i = 0; i < 4; ++i) w[i] = affine.x * (codes >> (8 * i + 4 * high) & 15) - affine.y;
      for (int token = 0; token < kTokens; ++token) {
        const float4 v = x[((first_token + token) * k + b * kBlockWeights) / 4 + 8 * group + lane % 8];
        sums[token] += w[0] * v.x + w[1] * v.y + w[2] * v.z + w[3] * v.w;
      }
    }
  }
  for (int token = 0; token < kTokens; ++token) {
    for (int distance = 16; distance > 0; distance /= 2) sums[token] += __shfl_xor_sync(~0u, sums[token], distance);
    if (lane == 0) out[(first_token + token) * rows + row] = sums[token];
  }
}

std::vector<BlockQ4K> random_blocks(Random& random, int count) {
  std::vector<BlockQ4K> blocks(count);
  for (BlockQ4K& block : blocks) {
    block.d = random.uniform(0, 1e-3f);
    block.dmin = random.uniform(0, 8e-3f);
    for (uint8_t& byte : block.scales) byte = random.bits();
    for (uint8_t& byte : block.codes) byte = random.bits();
  }
  return blocks;
}

std::vector<float> unpack(const std::vector<BlockQ4K>& blocks) {
  std::vector<float> weights;
  for (const BlockQ4K& block : blocks) {
    for (int group = 0; group < 8; ++group) {
      const float2 affine = scale_and_minimum(block, group);
      for (int i = 0; i < 32; ++i) {
        weights.push_back(affine.x * (block.codes[group / 2 * 32 + i] >> group % 2 * 4 & 15) - affine.y);
      }
    }
  }
  return weights;
}

int main(int argc, char** argv) {
  const Options options = start(argc, argv);
  const int rows = options.small ? 50 : 4096, k = options.small ? 512 : 4096, most_tokens = 32;
  Random random;
  const std::vector<BlockQ4K> blocks = random_blocks(random, rows * k / kBlockWeights);
  const std::vector<float> x = random.floats(most_tokens * k), weights = unpack(blocks);
  const DeviceArray<BlockQ4K> device_blocks(blocks);
  const DeviceArray<float> device_x(x);

  for (const int tokens : {1, most_tokens}) {
    const DeviceArray<float> out(tokens * rows);
    const auto kernel = tokens == 1 ? q4k_product<1> : q4k_product<8>;
    const dim3 grid(ceil_div(rows, kWarps), ceil_div(tokens, 8));
    const double seconds = best_seconds_of(options, [&] {
      kernel<<<grid, dim3(32, kWarps)>>>(device_blocks, reinterpret_cast<const float4*>(&device_x[0]), out, rows, k);
    });
    report_product(tokens == 1 ? "Q4_K GEMV" : "Q4_K GEMM", tokens, rows, k, seconds, out.read(), [&](int i) {
      double sum = 0;
      for (int j = 0; j < k; ++j) sum += x[i / rows * k + j] * weights[i % rows * k + j];
      return sum;
    });
  }
}
