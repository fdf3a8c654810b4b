// For what reports say. A comment `as NAME` gives a line a name.
#include "cases.cuh"

__device__ __forceinline__ int inner(const int* from, int index) {
  return from[index];  // as inner
}

__device__ __noinline__ int outer(const int* from, int index) {
  return from ? inner(from, index) + 1 : 0;  // as outer
}

__global__ void nested(Buffers b, long long reach) {
  b.out[threadIdx.x] = outer(b.freed + (threadIdx.x == 37 ? reach : 0), 0);  // as kernel
}

HOST_CASE(calls) {
  nested<<<1, 64>>>(b, faulty ? 0 : 1LL << 36);  // as launch
  const cudaError_t result = cudaDeviceSynchronize();
  std::fprintf(stderr, "waited: %s\n", cudaGetErrorName(result));
}

template <int depth>
struct ALongNameForOneLayerOfTemplates {};
template <typename... Layers>
struct Layered {};
template <int... depths>
auto layered(std::integer_sequence<int, depths...>) -> Layered<ALongNameForOneLayerOfTemplates<depths>...>;

namespace library {
template <typename Traits>
__global__ void generic(int* out) {
  out[kCount] = 1;
}
}  // namespace library

// Its symbol has over a thousand characters.
HOST_CASE(long_name) { library::generic<decltype(layered(std::make_integer_sequence<int, 150>()))><<<1, 1>>>(b.out); }

CASE(overflow, 1, 32) {
  const float big = __expf(b.in[t] * (faulty ? 10.0f : 1.0f));  // as overflow
  const float dropped = 1.0f / b.flags[t];
  b.out[t] = __float_as_int(big / (big + 1) + (b.in[t] < 0 ? dropped : 0));
}

// Block 0 comes to its mistake long after the others.
CASE(late_first_block, 64, 32) {
  int sum = 0;
  for (int i = 0; blockIdx.x == 0 && i < 20000; ++i) sum += b.in[i % 32];
  b.freed[t] = sum;
}
