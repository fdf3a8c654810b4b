// C = op(A) op(B) for row-major matrices of any size, where C is m x n and op(A) is m x k.
#pragma once

#include "../example.cuh"

constexpr int kTile = 64, kTileDepth = 16;
constexpr int kPatch = 4;  // A thread computes kPatch x kPatch results.
constexpr int kSide = kTile / kPatch;

using Tile = float[kTileDepth][kTile + 1];

// Copies part of an operand whose other dimension than k is `size`. Neighbouring threads read neighbouring values.
template <bool kAlongK>
__device__ void load_tile(Tile& tile, const float* matrix, int first, int size, int first_k, int k) {
  for (int n = threadIdx.y * kSide + threadIdx.x; n < kTile * kTileDepth; n += kSide * kSide) {
    const int across = kAlongK ? n / kTileDepth : n % kTile, deep = kAlongK ? n % kTileDepth : n / kTile;
    const int i = first + across, l = first_k + deep;
    tile[deep][across] = i < size && l < k ? matrix[kAlongK ? i * k + l : l * size + i] : 0;
  }
}

template <bool kTransposeA, bool kTransposeB>
__global__ void sgemm_kernel(const float* a, const float* b, float* c, int m, int n, int k) {
  __shared__ Tile a_tile, b_tile;
  const int top = blockIdx.y * kTile, left = blockIdx.x * kTile;
  float sums[kPatch][kPatch] = {};
  for (int first = 0; first < k; first += kTileDepth) {
    load_tile<!kTransposeA>(a_tile, a, top, m, first, k);
    load_tile<kTransposeB>(b_tile, b, left, n, first, k);
    __syncthreads();
#pragma unroll 2
    for (int l = 0; l < kTileDepth; ++l) {
      for (int i = 0; i < kPatch; ++i) {
        for (int j = 0; j < kPatch; ++j) {
          sums[i][j] += a_tile[l][i * kSide + threadIdx.y] * b_tile[l][j * kSide + threadIdx.x];
        }
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < kPatch; ++i) {
    for (int j = 0; j < kPatch; ++j) {
      const int row = top + i * kSide + threadIdx.y, column = left + j * kSide + threadIdx.x;
      if (row < m && column < n) c[row * n + column] = sums[i][j];
    }
  }
}

template <bool kTransposeA, bool kTransposeB>
void sgemm(const float* a, const float* b, float* c, int m, int n, int k) {
  const dim3 grid(ceil_div(n, kTile), ceil_div(m, kTile));
  sgemm_kernel<kTransposeA, kTransposeB><<<grid, dim3(kSide, kSide)>>>(a, b, c, m, n, k);
}
