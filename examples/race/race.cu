// Two drafts of a sum in shared memory. Both give the right answer, but the first has a race and bank conflicts.
#include "../example.cuh"

constexpr int kThreads = 256;

__global__ void first_draft(const int* values, int* total) {
  __shared__ int sums[kThreads];
  const int t = threadIdx.x;
  sums[t] = values[blockIdx.x * kThreads + t];
  __syncthreads();
#pragma unroll 1
  for (int stride = 1, active = kThreads / 2; active > 0; stride *= 2, active /= 2) {
    if (t < active) sums[2 * stride * t] += sums[2 * stride * t + stride];
    if (active > warpSize) __syncthreads();  // Wrong: the threads of a warp need not run in step.
  }
  if (t == 0) atomicAdd(total, sums[0]);
}

__global__ void second_draft(const int* values, int* total) {
  __shared__ int sums[kThreads];
  const int t = threadIdx.x;
  sums[t] = values[blockIdx.x * kThreads + t];
  __syncthreads();
#pragma unroll 1
  for (int active = kThreads / 2; active > 0; active /= 2) {
    if (t < active) sums[t] += sums[t + active];
    active > warpSize ? __syncthreads() : __syncwarp();
  }
  if (t == 0) atomicAdd(total, sums[0]);
}

int main(int argc, char** argv) {
  const Options options = start(argc, argv, "[first|second]");
  const char* draft = options.operand ? options.operand : "first";
  const bool first = std::strcmp(draft, "first") == 0;
  require(first || std::strcmp(draft, "second") == 0, "the drafts are 'first' and 'second'");

  const int blocks = options.small ? 4 : 256;
  Random random;
  std::vector<int> values(blocks * kThreads);
  int expected = 0;
  for (int& value : values) expected += value = random.bits() % 100;

  const DeviceArray<int> device_values(values), total(1);
  (first ? first_draft : second_draft)<<<blocks, kThreads>>>(device_values, total);
  finish_kernels();
  const int sum = total.read()[0];
  std::printf("The %s draft gives %d, and the host %d\n", draft, sum, expected);
  require(sum == expected, "the sums differ");
}
