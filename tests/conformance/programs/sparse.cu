// Kernels on matrices and graphs in compressed sparse row form.
#include "common.cuh"

// Eight lanes share a row, so the groups of a warp loop different numbers of times and some exit early.
KERNEL csr_spmv(const u32* starts, const u32* columns, const double* values, const double* x, u32 rows, double* y) {
  const u32 row = thread_index() / 8, part = threadIdx.x % 8;
  if (row >= rows) return;
  double sum = 0;
  for (u32 k = starts[row] + part; k < starts[row + 1]; k += 8) sum += values[k] * x[columns[k]];
  for (u32 step = 4; step > 0; step /= 2) sum += __shfl_down_sync(0xffu << (lane_index() & 24), sum, step, 8);
  if (part == 0) y[row] = sum;
}

// One level of a breadth-first search. The order of the next frontier varies; its size and the levels don't.
KERNEL bfs_level(const u32* starts, const u32* targets, const u32* frontier, u32 size, int* levels, u32* next,
                 u32* next_size) {
  if (thread_index() >= size) return;
  const u32 node = frontier[thread_index()];
  for (u32 k = starts[node]; k < starts[node + 1]; ++k) {
    if (atomicCAS(&levels[targets[k]], -1, levels[node] + 1) == -1) next[atomicAdd(next_size, 1)] = targets[k];
  }
}
