// Weights of one and two bits, in ggml's Q1_0 and Q2_0 formats, times 8-bit activations on the tensor cores.
//
// The work is shared by stream-k: all tiles' steps along k are laid end to end and cut evenly among a fixed number of
// blocks, so that every multiprocessor is busy whatever the number of tiles.
#include <cuda_fp16.h>

#include "../example.cuh"

constexpr int kStep = 128;  // values in a block of either operand
constexpr int kTileRows = 64, kTileTokens = 32;
constexpr int kThreads = 128;  // a warp for every 16 rows of a tile

template <int kBits>
struct Weights {
  __half d;
  uint8_t codes[kStep * kBits / 8];

  // Weight i is d times this: -1 or 1 with one bit, and -1 to 2 with two.
  __host__ __device__ int level(int i) const {
    return 2 / kBits * (codes[i * kBits / 8] >> i * kBits % 8 & (1 << kBits) - 1) - 1;
  }
};

struct Activations {
  float scales[kStep / 32];
  int words[kStep / 4];  // four signed bytes each
};

struct Tiles {
  int levels[kTileRows][kStep / 4 + 4];  // padded, so that a fragment's rows lie in different banks
  float d[kTileRows];
  Activations x[kTileTokens];
};

template <int kBits>
__device__ void load_step(Tiles& tiles, const Weights<kBits>* weights, int steps_per_row, const Activations* x) {
  const int word = threadIdx.x % 32;
  for (int row = threadIdx.x / 32; row < kTileRows; row += kThreads / 32) {
    const Weights<kBits>& block = weights[row * steps_per_row];
    unsigned bytes = 0;
    for (int i = 0; i < 4; ++i) bytes |= (block.level(4 * word + i) & 255u) << 8 * i;
    tiles.levels[row][word] = bytes;
    if (word == 0) tiles.d[row] = block.d;
  }
  for (unsigned i = threadIdx.x; i < sizeof tiles.x / sizeof(int); i += kThreads) {
    reinterpret_cast<int*>(tiles.x)[i] = reinterpret_cast<const int*>(x)[i];
  }
}

// Where in the tile a thread's sum [j][i] belongs.
__device__ inline int row_of(int i) { return threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + i / 2 * 8; }
__device__ inline int token_of(int j, int i) { return 8 * j + threadIdx.x % 4 * 2 + i % 2; }

__device__ inline void multiply_step(const Tiles& tiles, float (&sums)[kTileTokens / 8][4]) {
  for (int group = 0; group < kStep / 32; ++group) {
    const int word = 8 * group + threadIdx.x % 4;
    const int *upper = &tiles.levels[row_of(0)][word], *lower = &tiles.levels[row_of(2)][word];
#pragma unroll
    for (int j = 0; j < kTileTokens / 8; ++j) {
      const int* column = &tiles.x[8 * j + threadIdx.x % 32 / 4].words[word];
      int dots[4] = {};
      asm volatile(
          "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
          : "+r"(dots[0]), "+r"(dots[1]), "+r"(dots[2]), "+r"(dots[3])
          : "r"(upper[0]), "r"(lower[0]), "r"(upper[4]), "r"(lower[4]), "r"(column[0]), "r"(column[4]));
      for (int i = 0; i < 4; ++i) sums[j][i] += tiles.d[row_of(i)] * tiles.x[token_of(j, i)].scales[group] * dots[i];
    }
  }
}

// out[token][row] += x[step][token] . weights[row][step], over all steps. Rows and tokens fill whole tiles.
template <int kBits>
__global__ void __launch_bounds__(kThreads)
    stream_k(const Weights<kBits>* weights, const Activations* x, float* out, int rows, int tokens, int steps) {
  __shared__ Tiles tiles;
  const int row_tiles = rows / kTileRows;
  const long long total = 1ll * row_tiles * (tokens / kTileTokens) * steps;
  const int end = total * (blockIdx.x + 1) / gridDim.x;
  for (int next = total * blockIdx.x / gridDim.x; next < end;) {
    const int tile = next / steps, row = tile % row_tiles * kTileRows, token = tile / row_tiles * kTileTokens;
    const int first = next % steps, last = min(steps, first + end - next);
    float sums[kTileTokens / 8][4] = {};
    for (int step = first; step < last; ++step) {
      load_step(tiles, weights + row * steps + step, steps, x + step * tokens + token);
      __syncthreads();
      multiply_step(tiles, sums);
      __syncthreads();
    }
    const bool shared_with_others = last - first < steps;
#pragma unroll
    for (int n = 0; n < kTileTokens / 2; ++n) {
      float* result = &out[(token + token_of(n / 4, n % 4)) * rows + row + row_of(n % 4)];
      if (shared_with_others) {
        atomicAdd(result, sums[n / 4][n % 4]);
      } else {
        *result += sums[n / 4][n % 4];
      }
    }
    next += last - first;
  }
}

template <int kBits>
void multiply_and_check(const Options& options, const char* name) {
  const int rows = options.small ? 128 : 2048, tokens = options.small ? 64 : 256, steps = options.small ? 3 : 16;
  Random random;
  std::vector<Weights<kBits>> weights(rows * steps);
  for (auto& block : weights) {
    block.d = random.uniform(0, 0.1f);
    for (uint8_t& byte : block.codes) byte = random.bits();
  }
  std::vector<Activations> x(steps * tokens);
  for (Activations& block : x) {
    for (float& scale : block.scales) scale = random.uniform(0, 0.01f);
    for (int& word : block.words) word = random.bits();
  }

  int multiprocessors;
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  const int blocks = options.small ? 5 : 3 * multiprocessors;
  const DeviceArray<Weights<kBits>> device_weights(weights);
  const DeviceArray<Activations> device_x(x);
  DeviceArray<float> out(tokens * rows);
  const double seconds = best_seconds_of(options, [&] {
    out.fill_bytes(0);
    stream_k<kBits><<<blocks, kThreads>>>(device_weights, device_x, out, rows, tokens, steps);
  });
  report_product(name, tokens, rows, steps * kStep, seconds, out.read(), [&](int index) {
    double sum = 0;
    for (int step = 0; step < steps; ++step) {
      const Weights<kBits>& w = weights[index % rows * steps + step];
      const Activations& a = x[step * tokens + index / rows];
      const double d = __half2float(w.d);
      for (int i = 0; i < kStep; ++i) sum += d * w.level(i) * a.scales[i / 32] * int8_t(a.words[i / 4] >> i % 4 * 8);
    }
    return sum;
  });
}

int main(int argc, char** argv) {
  const Options options = start(argc, argv);
  multiply_and_check<1>(options, "Q1_0");
  multiply_and_check<2>(options, "Q2_0");
}
