#include <cuda_fp16.h>
#include <cufftXt.h>

#include "record.hpp"

namespace {

cufftHandle dense_plan(std::vector<int> sizes, cufftType type, int batch) {
  cufftHandle plan = 0;
  MUST(cufftPlanMany(&plan, sizes.size(), sizes.data(), nullptr, 0, 0, nullptr, 0, 0, type, batch));
  return plan;
}

void dense(const std::vector<int>& sizes, int batch) {
  size_t rows = batch;
  std::string name = std::to_string(batch) + " of";
  for (const int size : sizes) {
    rows *= size;
    name += " " + std::to_string(size);
  }
  const size_t length = sizes.back(), half = length / 2 + 1;
  rows /= length;

  const Complexes x(rows * length), y(rows * length);
  const cufftHandle plan = dense_plan(sizes, CUFFT_C2C, batch);
  MUST(cufftExecC2C(plan, x, y, CUFFT_FORWARD));
  show(name + ", C2C", y, 1e-5);
  MUST(cufftExecC2C(plan, x, x, CUFFT_INVERSE));
  show(name + ", C2C inverse in place", x, 1e-5);
  MUST(cufftDestroy(plan));

  const Doubles reals(rows * length);
  const DoubleComplexes spectrum(rows * half);
  MUST(cufftExecD2Z(dense_plan(sizes, CUFFT_D2Z, batch), reals, spectrum));
  show(name + ", D2Z", spectrum, 1e-12);
  MUST(cufftExecZ2D(dense_plan(sizes, CUFFT_Z2D, batch), spectrum, reals));
  show(name + ", and back", reals, 1e-12);

  const Complexes padded(rows * half);
  MUST(cufftExecR2C(dense_plan(sizes, CUFFT_R2C, batch), reinterpret_cast<float*>(padded.get()), padded));
  show(name + ", R2C in place", padded, 1e-5);
  MUST(cufftExecC2R(dense_plan(sizes, CUFFT_C2R, batch), padded, reinterpret_cast<float*>(padded.get())));
  std::vector<double> unpadded;
  const std::vector<double> all = padded.values();
  for (size_t i = 0; i < rows * length; ++i) unpadded.push_back(all[i / length * 2 * half + i % length]);
  show(name + ", and back in place", unpadded, 1e-5);
}

void layouts() {
  cufftHandle plan = 0;
  int sizes[] = {4, 6}, input[] = {5, 8}, output[] = {4, 7};
  const DoubleComplexes x(400), y(400, 2);
  MUST(cufftPlanMany(&plan, 2, sizes, input, 2, 90, output, 3, 100, CUFFT_Z2Z, 3));
  MUST(cufftExecZ2Z(plan, x, y, CUFFT_FORWARD));
  show("embedded and strided", y, 1e-12);
  MUST(cufftPlanMany(&plan, 1, sizes + 1, input, 5, 1, input, 5, 1, CUFFT_Z2Z, 5));
  MUST(cufftExecZ2Z(plan, x, x, CUFFT_INVERSE));
  show("the columns of a matrix, in place", x, 1e-12);
  const Doubles reals(400);
  MUST(cufftPlanMany(&plan, 2, sizes, input, 2, 90, output, 1, 30, CUFFT_D2Z, 2));
  MUST(cufftExecD2Z(plan, reals, y));
  show("embedded reals", y, 1e-12);
  STATUS(cufftPlanMany(&plan, 2, sizes, input, 2, 90, nullptr, 3, 100, CUFFT_Z2Z, 2));
  STATUS(cufftPlanMany(&plan, 2, sizes, nullptr, 2, 90, output, 3, 100, CUFFT_Z2Z, 2));

  long long length = 16;
  size_t bytes = 0;
  const Array<__half> halves(64);
  MUST(cufftCreate(&plan));
  MUST(cufftXtMakePlanMany(plan, 1, &length, nullptr, 1, 1, CUDA_C_16F, nullptr, 1, 1, CUDA_C_16F, 2, &bytes,
                           CUDA_C_16F));
  MUST(cufftXtExec(plan, halves, halves, CUFFT_FORWARD));
  show("half precision", halves, 5e-3);
}

void mistakes() {
  cufftHandle plan = 0;
  size_t bytes = 0;
  int sizes[] = {4, 4, 4, 4}, small[] = {2, 2};
  const Complexes x(64), y(64);
  STATUS(cufftPlan1d(&plan, 0, CUFFT_C2C, 1));
  STATUS(cufftPlan1d(&plan, 8, CUFFT_C2C, 0));
  STATUS(cufftPlan1d(&plan, 8, cufftType(0x20), 1));
  STATUS(cufftPlanMany(&plan, 4, sizes, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, 1));
  STATUS(cufftPlanMany(&plan, 2, sizes, small, 1, 16, small, 1, 16, CUFFT_C2C, 1));
  STATUS(cufftPlanMany(&plan, 1, sizes, sizes, 0, 4, sizes, 1, 4, CUFFT_C2C, 1));
  STATUS(cufftExecC2C(12345, x, y, CUFFT_FORWARD));
  MUST(cufftCreate(&plan));
  STATUS(cufftExecC2C(plan, x, x, CUFFT_FORWARD));
  MUST(cufftMakePlan1d(plan, 8, CUFFT_C2C, 1, &bytes));
  STATUS(cufftMakePlan1d(plan, 8, CUFFT_C2C, 1, &bytes));
  plan = dense_plan({8}, CUFFT_C2C, 1);
  STATUS(cufftExecC2C(plan, x, y, 0));
  STATUS(cufftExecR2C(dense_plan({8}, CUFFT_R2C, 1), reinterpret_cast<float*>(x.get()) + 1, y));
  MUST(cufftDestroy(plan));
  STATUS(cufftDestroy(plan));
}

}  // namespace

int main() {
  dense({1}, 2);
  dense({16}, 1);
  dense({105}, 3);
  dense({1009}, 2);
  dense({6, 10}, 2);
  dense({37, 9}, 1);
  dense({4, 5, 6}, 2);
  dense({256, 160}, 1);
  layouts();

  const Complexes x(12);
  const cufftHandle plan = dense_plan({12}, CUFFT_C2C, 1);
  capture_and_run_twice([&](cudaStream_t stream) {
    MUST(cufftSetStream(plan, stream));
    MUST(cufftExecC2C(plan, x, x, CUFFT_FORWARD));
  });
  show("captured", x, 1e-5);
  mistakes();
}
