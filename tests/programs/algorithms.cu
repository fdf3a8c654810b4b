// Thrust and CUB's device-wide algorithms, on inputs of many blocks, so that blocks wait for earlier ones.
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_select.cuh>
#include <numeric>
#include <random>

#include "check.hpp"

constexpr int kCount = 50'000;

static std::vector<int> random_numbers(int below) {
  std::mt19937 generator(1);
  std::vector<int> values(kCount);
  for (int& value : values) value = generator() % below;
  return values;
}

static std::vector<int> contents(const thrust::device_vector<int>& device) {
  return download(device.data().get(), device.size());
}

// Calls a CUB algorithm twice: for the size of its scratch memory, and to run.
template <typename Algorithm>
static void with_scratch(Algorithm algorithm) {
  size_t bytes = 0;
  OK(algorithm(nullptr, bytes));
  OK(algorithm(zeros<char>(bytes), bytes));
}

CASE(reduce_and_scan) {
  std::vector<int> host = random_numbers(1000);
  thrust::device_vector<int> device = host;
  EXPECT_EQ(thrust::reduce(device.begin(), device.end()), std::accumulate(host.begin(), host.end(), 0));
  thrust::inclusive_scan(device.begin(), device.end(), device.begin());
  std::partial_sum(host.begin(), host.end(), host.begin());
  EXPECT(contents(device) == host);
}

struct ByLowByte {
  __host__ __device__ bool operator()(int a, int b) const { return (a & 255) < (b & 255); }
};

CASE(radix_sort_and_merge_sort) {
  std::vector<int> host = random_numbers(1 << 30);
  thrust::device_vector<int> device = host;
  thrust::sort(device.begin(), device.end());
  std::sort(host.begin(), host.end());
  EXPECT(contents(device) == host);
  thrust::stable_sort(device.begin(), device.end(), ByLowByte{});
  std::stable_sort(host.begin(), host.end(), ByLowByte{});
  EXPECT(contents(device) == host);
}

CASE(unique_and_histogram) {
  std::vector<int> host = random_numbers(4);
  int* in = upload(host);
  int* out = zeros(kCount);
  with_scratch([&](void* scratch, size_t& bytes) {
    return cub::DeviceHistogram::HistogramEven(scratch, bytes, in, out, 5, 0, 4, kCount);
  });
  for (int bin = 0; bin < 4; ++bin) EXPECT_EQ(download(out + bin), std::count(host.begin(), host.end(), bin));

  int* kept = zeros();
  with_scratch(
      [&](void* scratch, size_t& bytes) { return cub::DeviceSelect::Unique(scratch, bytes, in, out, kept, kCount); });
  host.erase(std::unique(host.begin(), host.end()), host.end());
  EXPECT(download(out, download(kept)) == host);
}
