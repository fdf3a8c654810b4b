// The everyday kernels as natural OpenMP loops, and the loops that keep Python out of the shortest timings.
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

void stream(const float* x, const float* y, float* out, float a, int n) {
#pragma omp parallel for simd
  for (int i = 0; i < n; ++i) out[i] = a * x[i] + y[i];
}

void stencil(const float* in, float* out, int n) {
#pragma omp parallel for
  for (int y = 1; y < n - 1; ++y) {
#pragma omp simd
    for (int i = y * n + 1; i < y * n + n - 1; ++i) {
      out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
    }
  }
}

void transpose(const float* in, float* out, int n) {
#pragma omp parallel for collapse(2)
  for (int top = 0; top < n; top += 32) {
    for (int left = 0; left < n; left += 32) {
      for (int x = left; x < left + 32; ++x) {
        for (int y = top; y < top + 32; ++y) out[x * n + y] = in[y * n + x];
      }
    }
  }
}

void reduction(const float* in, float* out, int n) {
  float sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
  for (int i = 0; i < n; ++i) sum += in[i];
  *out = sum;
}

void scan(const int* in, int* out, int n) {
  int totals[omp_get_max_threads()];
#pragma omp parallel
  {
    int sum = 0, before = 0;
#pragma omp for schedule(static) nowait
    for (int i = 0; i < n; ++i) out[i] = sum += in[i];
    totals[omp_get_thread_num()] = sum;
#pragma omp barrier
    for (int t = 0; t < omp_get_thread_num(); ++t) before += totals[t];
#pragma omp for schedule(static)
    for (int i = 0; i < n; ++i) out[i] += before;
  }
}

void histogram(const unsigned char* in, unsigned* out, int n) {
#pragma omp parallel for reduction(+ : out[ : 256])
  for (int i = 0; i < n; ++i) ++out[in[i]];
}

typedef struct {
  float x, y, z, w;
} Body;

void nbody(const Body* bodies, Body* out, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; ++i) {
    const Body own = bodies[i];
    float x = 0, y = 0, z = 0;
#pragma omp simd reduction(+ : x, y, z)
    for (int j = 0; j < n; ++j) {
      const float dx = bodies[j].x - own.x, dy = bodies[j].y - own.y, dz = bodies[j].z - own.z;
      const float inverse = 1 / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
      const float scale = bodies[j].w * inverse * inverse * inverse;
      x += dx * scale;
      y += dy * scale;
      z += dz * scale;
    }
    out[i] = (Body){x, y, z, 0};
  }
}

void spmv(const int* starts, const int* columns, const float* values, const float* x, float* out, int n) {
#pragma omp parallel for
  for (int row = 0; row < n; ++row) {
    float sum = 0;
    for (int j = starts[row]; j < starts[row + 1]; ++j) sum += values[j] * x[columns[j]];
    out[row] = sum;
  }
}

void matmul(const float* a, const float* b, float* out, int n) {
#pragma omp parallel for
  for (int row = 0; row < n; ++row) {
    float* sums = out + row * n;
    memset(sums, 0, n * sizeof(float));
    for (int k = 0; k < n; ++k) {
      const float factor = a[row * n + k];
#pragma omp simd
      for (int column = 0; column < n; ++column) sums[column] += factor * b[k * n + column];
    }
  }
}

void softmax(const float* in, float* out, int rows, int n) {
#pragma omp parallel for
  for (int row = 0; row < rows; ++row) {
    const float* x = in + row * n;
    float* y = out + row * n;
    float top = -INFINITY, sum = 0;
#pragma omp simd reduction(max : top)
    for (int i = 0; i < n; ++i) top = x[i] > top ? x[i] : top;
    for (int i = 0; i < n; ++i) sum += y[i] = expf(x[i] - top);
    const float scale = 1 / sum;
    for (int i = 0; i < n; ++i) y[i] *= scale;
  }
}

void matmul_f16(const _Float16* a, const _Float16* b, float* out, int n) {
  float* wide = malloc(2 * sizeof(float) * n * n);
#pragma omp parallel for
  for (int i = 0; i < n * n; ++i) {
    wide[i] = a[i];
    wide[n * n + i] = b[i];
  }
  matmul(wide, wide + n * n, out, n);
  free(wide);
}

// Every block of tile_add.ptx computes the same tile.
void tile_add(const float* x, const float* y, float* out, int blocks) {
#pragma omp parallel for
  for (int block = 0; block < blocks; ++block) {
#pragma omp simd
    for (int i = 0; i < 128 * 128; ++i) out[i] = (x[i] + y[i]) * 2;
    __asm__ volatile("" ::: "memory");
  }
}

// As llama.cpp's CPU back end multiplies by a vector, with ggml's own functions.
void q4k_gemv(void (*quantize)(const float*, void*, long),
              void (*dot)(int, float*, size_t, const void*, size_t, const void*, size_t, int), const char* weights,
              const float* x, void* quantized, float* out, int n) {
  quantize(x, quantized, n);
#pragma omp parallel for
  for (int row = 0; row < n; ++row) dot(n, &out[row], 0, weights + (size_t)row * n / 256 * 144, 0, quantized, 0, 1);
}

// These two launch one thread and wait for it, `count` times, and return the first error.
int repeat_cuda(int (*launch)(void*, int, int, int, int, int, int, int, void*, void*, void*), int (*wait)(void),
                void* function, int count) {
  int error = 0;
  while (!error && count--) error = launch(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) ?: wait();
  return error;
}

int repeat_opencl(int (*enqueue)(void*, void*, int, void*, const size_t*, const size_t*, int, void*, void*),
                  int (*wait)(void*), void* queue, void* kernel, int count) {
  const size_t one = 1;
  int error = 0;
  while (!error && count--) error = enqueue(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL) ?: wait(queue);
  return error;
}
