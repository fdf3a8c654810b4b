// Kernels on either side of a fine line, which are checked both optimised and under -G.
#include <cstdlib>

struct Padded {
  char tag;
  double value;
  short count;
};

struct alignas(16) Point {
  float x, y, z;
};

// Each gets memory that nothing wrote. Those with no mark are correct.
#define KERNEL(name, T) extern "C" __global__ void name(T* fresh, T* out)

KERNEL(copies_padding, Padded) {
  Padded& own = fresh[threadIdx.x];
  own.tag = own.value = own.count = 1;
  __syncthreads();
  out[threadIdx.x] = fresh[31 - threadIdx.x];
}

KERNEL(copies_padding_from_shared, Point) {
  __shared__ Point points[32];
  Point& own = points[threadIdx.x];
  own.x = own.y = own.z = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = points[31 - threadIdx.x];
}

KERNEL(sets_one_bit_field, unsigned) {
  __shared__ struct {
    unsigned low : 3, rest : 29;
  } fields[32];
  fields[threadIdx.x].low = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = fields[31 - threadIdx.x].low;
}

KERNEL(copies_unwritten_struct, Point) {
  out[threadIdx.x] = fresh[threadIdx.x];  // finds uninitialized
}

KERNEL(uses_copied_padding, float4) {
  float4& own = fresh[threadIdx.x];
  own.x = own.y = own.z = 1;
  __syncthreads();
  out[threadIdx.x] = fresh[31 - threadIdx.x];
  __syncthreads();
  own.x = out[31 - threadIdx.x].w + 1;  // finds uninitialized
}

KERNEL(computes_last_of_vector, float4) {
  const float last = fresh[threadIdx.x].w;  // finds uninitialized
  out[threadIdx.x] = {1, 2, 3, last + last};
}

KERNEL(widens_unwritten_byte, unsigned) {
  out[threadIdx.x] = reinterpret_cast<unsigned char*>(fresh)[threadIdx.x];  // finds uninitialized
}

KERNEL(traps, int) {
  if (threadIdx.x == 7) asm volatile("trap;");  // finds fault
}

KERNEL(frees_a_stranger, int) {
  if (threadIdx.x == 7) free(fresh);  // finds invalid-free
}
