// Times a large call of cuBLAS, cuSOLVER and cuFFT beside the library underneath, in turns, and compares the results.
// Usage: bench_libraries ORDER ROUNDS. Each line has a name and the two least times, in seconds.
#include <cuda_runtime_api.h>
#include <cufft.h>
#include <cusolverDn.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <kissfft.hh>
#include <random>
#include <thread>

extern "C" void dgemm_(const char*, const char*, const int*, const int*, const int*, const double*, const double*,
                       const int*, const double*, const int*, const double*, double*, const int*);
extern "C" void dgetrf_(const int*, const int*, double*, const int*, int*, int*);

namespace {

template <typename T>
T* managed(size_t count) {
  void* pointer = nullptr;
  if (cudaMallocManaged(&pointer, count * sizeof(T)) != cudaSuccess) std::exit(1);
  return static_cast<T*>(pointer);
}

// Each side gets a fresh copy of the input, and leaves its result there.
using Side = std::function<void(double*)>;

void compare(const char* name, const double* input, size_t count, int rounds, const Side& ours, const Side& peer) {
  double* results[] = {managed<double>(count), managed<double>(count)};
  double least[] = {1e9, 1e9};
  for (int turn = 0; turn < 2 * rounds; ++turn) {
    std::copy_n(input, count, results[turn % 2]);
    const auto start = std::chrono::steady_clock::now();
    (turn % 2 == 0 ? ours : peer)(results[turn % 2]);
    if (cudaDeviceSynchronize() != cudaSuccess) std::exit(1);
    least[turn % 2] =
        std::min(least[turn % 2], std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  if (!std::equal(results[0], results[0] + count, results[1],
                  [](double a, double b) { return std::abs(a - b) < 1e-6; })) {
    std::fprintf(stderr, "%s: the results differ\n", name);
    std::exit(1);
  }
  std::printf("%s %g %g\n", name, least[0], least[1]);
}

// The rows of a matrix, shared among as many threads as Softwarp has.
void transform_rows(const kissfft<double>& plan, std::complex<double>* rows, int n) {
  const int count = std::atoi(std::getenv("SOFTWARP_THREADS"));
  std::vector<std::jthread> threads;
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([=, &plan] {
      std::vector<std::complex<double>> before(n);
      for (int64_t row = n * i / count; row < n * (i + 1) / count; ++row) {
        std::copy_n(rows + row * n, n, before.data());
        plan.transform(before.data(), rows + row * n);
      }
    });
  }
}

}  // namespace

int main(int count, char** words) {
  if (count != 3 || std::getenv("SOFTWARP_THREADS") == nullptr) return 2;
  const int n = std::atoi(words[1]);
  const int rounds = std::atoi(words[2]);
  const size_t elements = size_t(n) * n;
  double* a = managed<double>(2 * elements);
  std::generate_n(a, 2 * elements, [generator = std::mt19937()]() mutable { return generator() * 0x1p-32 - 0.5; });
  const double one = 1;

  cublasHandle_t blas = nullptr;
  cublasCreate(&blas);
  compare(
      "product", a, elements, rounds,
      [&](double* c) { cublasDgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, a, n, &one, c, n); },
      [&](double* c) { dgemm_("N", "N", &n, &n, &n, &one, a, &n, a, &n, &one, c, &n); });

  cusolverDnHandle_t solver = nullptr;
  cusolverDnCreate(&solver);
  int* pivots = managed<int>(n + 1);
  double* workspace = managed<double>(elements);
  compare(
      "factorisation", a, elements, rounds,
      [&](double* lu) { cusolverDnDgetrf(solver, n, n, lu, n, workspace, pivots, pivots + n); },
      [&](double* lu) { dgetrf_(&n, &n, lu, &n, pivots, pivots + n); });

  cufftHandle plan = 0;
  cufftPlan1d(&plan, n, CUFFT_Z2Z, n);
  const kissfft<double> kiss(n, /*inverse=*/false);
  compare(
      "transform", a, 2 * elements, rounds,
      [&](double* x) {
        cufftExecZ2Z(plan, reinterpret_cast<double2*>(x), reinterpret_cast<double2*>(x), CUFFT_FORWARD);
      },
      [&](double* x) { transform_rows(kiss, reinterpret_cast<std::complex<double>*>(x), n); });
}
