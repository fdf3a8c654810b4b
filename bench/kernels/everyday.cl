// The kernels of everyday.cu and matmul_f16.py in OpenCL C, with the same structure and launch shapes.
#define BLOCK 256
#define TILE 16
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)

kernel void stream(global const float* x, global const float* y, global float* out, float a, int n) {
  const int i = get_global_id(0);
  if (i < n) out[i] = a * x[i] + y[i];
}

kernel void stencil(global const float* in, global float* out, int n) {
  const int x = get_global_id(0), y = get_global_id(1);
  if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
  const int i = y * n + x;
  out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

kernel void transpose(global const float* in, global float* out, int n) {
  local float tile[32][33];
  const int tx = get_local_id(0), ty = get_local_id(1);
  const int left = get_group_id(0) * 32, top = get_group_id(1) * 32;
  for (int j = 0; j < 32; j += 8) tile[ty + j][tx] = in[(top + ty + j) * n + left + tx];
  SYNC();
  for (int j = 0; j < 32; j += 8) out[(left + ty + j) * n + top + tx] = tile[tx][ty + j];
}

kernel void reduction(global const float* in, global float* out, int n) {
  local float sums[BLOCK];
  const int t = get_local_id(0);
  float sum = 0;
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) sum += in[i];
  sums[t] = sum;
  SYNC();
  for (int width = BLOCK / 2; width > 0; width /= 2) {
    if (t < width) sums[t] += sums[t + width];
    SYNC();
  }
  if (t == 0) out[get_group_id(0)] = sums[0];
}

kernel void scan(global const int* in, global int* out, global int* totals, int n) {
  local int sums[BLOCK];
  const int t = get_local_id(0), first = 4 * get_global_id(0);
  int own[4], sum = 0;
  for (int j = 0; j < 4; ++j) own[j] = sum += first + j < n ? in[first + j] : 0;
  sums[t] = sum;
  SYNC();
  for (int reach = 1; reach < BLOCK; reach *= 2) {
    const int before = t >= reach ? sums[t - reach] : 0;
    SYNC();
    sums[t] += before;
    SYNC();
  }
  for (int j = 0; j < 4; ++j) {
    if (first + j < n) out[first + j] = own[j] + sums[t] - sum;
  }
  if (t == BLOCK - 1) totals[get_group_id(0)] = sums[t];
}

kernel void add_totals(global const int* totals, global int* out, int n) {
  const int i = get_global_id(0);
  const int group = i / (4 * BLOCK);
  if (i < n && group > 0) out[i] += totals[group - 1];
}

kernel void histogram(global const uchar* in, global uint* out, int n) {
  local uint bins[BLOCK];
  const int t = get_local_id(0);
  bins[t] = 0;
  SYNC();
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(&bins[in[i]]);
  SYNC();
  atomic_add(&out[t], bins[t]);
}

kernel void nbody(global const float4* bodies, global float4* out, int n) {
  local float4 tile[BLOCK];
  const int i = get_global_id(0), t = get_local_id(0);
  const float4 own = bodies[i];
  float x = 0, y = 0, z = 0;
  for (int first = 0; first < n; first += BLOCK) {
    tile[t] = bodies[first + t];
    SYNC();
    for (int j = 0; j < BLOCK; ++j) {
      const float dx = tile[j].x - own.x, dy = tile[j].y - own.y, dz = tile[j].z - own.z;
      const float inverse = rsqrt(dx * dx + dy * dy + dz * dz + 0.01f);
      const float scale = tile[j].w * inverse * inverse * inverse;
      x += dx * scale;
      y += dy * scale;
      z += dz * scale;
    }
    SYNC();
  }
  out[i] = (float4)(x, y, z, 0);
}

kernel void spmv(global const int* starts, global const int* columns, global const float* values,
                 global const float* x, global float* out, int n) {
  const int row = get_global_id(0);
  if (row >= n) return;
  float sum = 0;
  for (int j = starts[row]; j < starts[row + 1]; ++j) sum += values[j] * x[columns[j]];
  out[row] = sum;
}

kernel void matmul(global const float* a, global const float* b, global float* out, int n) {
  local float a_tile[TILE][TILE], b_tile[TILE][TILE];
  const int tx = get_local_id(0), ty = get_local_id(1);
  const int column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (int first = 0; first < n; first += TILE) {
    a_tile[ty][tx] = a[row * n + first + tx];
    b_tile[ty][tx] = b[(first + ty) * n + column];
    SYNC();
    for (int k = 0; k < TILE; ++k) sum += a_tile[ty][k] * b_tile[k][tx];
    SYNC();
  }
  out[row * n + column] = sum;
}

// OpenCL C has no portable shuffle, so the 32 work-items of a row meet in local memory.
kernel void softmax(global const float* in, global float* out, int n) {
  local float tops[8][32], sums[8][32];
  const int lane = get_local_id(0), warp = get_local_id(1);
  const int first = (get_group_id(0) * get_local_size(1) + warp) * n;
  float top = -INFINITY, sum = 0;
  for (int i = lane; i < n; i += 32) top = fmax(top, in[first + i]);
  tops[warp][lane] = top;
  SYNC();
  for (int i = 0; i < 32; ++i) top = fmax(top, tops[warp][i]);
  for (int i = lane; i < n; i += 32) sum += out[first + i] = exp(in[first + i] - top);
  sums[warp][lane] = sum;
  SYNC();
  sum = 0;
  for (int i = 0; i < 32; ++i) sum += sums[warp][i];
  const float scale = 1 / sum;
  for (int i = lane; i < n; i += 32) out[first + i] *= scale;
}

// As in Triton's kernel, 128 work-items make a tile of 64 x 64 in steps of 32. Each holds 8 x 4 sums.
kernel void matmul_f16(global const half* a, global const half* b, global float* out, int n) {
  local float a_tile[64][32], b_tile[32][64];
  const int t = get_local_id(0), tx = t % 16, ty = t / 16;
  const int left = get_group_id(0) * 64, top = get_group_id(1) * 64;
  float4 sums[8] = {0};
  for (int first = 0; first < n; first += 32) {
    for (int i = 8 * t; i < 64 * 32; i += 8 * 128) {
      vstore8(vload_half8(0, a + (top + i / 32) * n + first + i % 32), 0, &a_tile[i / 32][i % 32]);
      vstore8(vload_half8(0, b + (first + i / 64) * n + left + i % 64), 0, &b_tile[i / 64][i % 64]);
    }
    SYNC();
    for (int k = 0; k < 32; ++k) {
      const float4 right = vload4(tx, b_tile[k]);
      for (int j = 0; j < 8; ++j) sums[j] += a_tile[8 * ty + j][k] * right;
    }
    SYNC();
  }
  for (int j = 0; j < 8; ++j) vstore4(sums[j], tx, out + (top + 8 * ty + j) * n + left);
}

kernel void empty() {}
