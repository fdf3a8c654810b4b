// An H100's very bits. docs/tensor-cores.md states the rule.
#include <algorithm>
#include <bit>
#include <cmath>

#include "exec/tensor/product.hpp"
#include "support/host/processor.hpp"
#include "support/small_float.hpp"

namespace softwarp::exec {
namespace {

using ir::Encoding;
using ir::Summing;

constexpr unsigned kColumns = 8;
constexpr int kExponentOfZero = -1000;

// One pass through a tensor core.
struct Pass {
  int least_a_exponent;
  int least_b_exponent;
  bool is_half;       // C and the result are f16
  unsigned kept;      // bits of each term below the greatest exponent
  uint32_t taken_ks;  // a bit for each stored k
};

int least_exponent(Encoding encoding) {
  if (encoding == Encoding::E4M3) return 1 - kE4M3.bias();
  return 1 - (encoding == Encoding::F16 || encoding == Encoding::E5M2 ? kHalf : kBinary32).bias();
}

int exponent_of(float value, int least) {
  const uint32_t magnitude = std::bit_cast<uint32_t>(value) & INT32_MAX;
  return magnitude == 0 ? kExponentOfZero : std::max(int(magnitude >> 23) - kBinary32.bias(), least);
}

double power_of_two(int exponent) { return std::bit_cast<double>((int64_t{exponent} + 1023) << 52); }

float round_sum(double sum, const Pass& pass) {
  if (pass.is_half) return kHalf.decode(kHalf.encode(sum)) + 0.0F;
  const SmallFloat format{8, std::min(pass.kept, 23U)};
  const Rounding rounding = std::abs(sum) < 0x1p128 ? Rounding::Zero : Rounding::Nearest;
  return format.decode(format.encode(sum, rounding)) + 0.0F;
}

// Every step is exact in binary64, and infinities and NaNs take care of themselves.
void run_pass(const Band* band, const Pass* pass, unsigned row, unsigned column, float* sums) {
  int greatest[kColumns];
  const int least_c_exponent = least_exponent(pass->is_half ? Encoding::F16 : Encoding::F32);
  for (unsigned n = 0; n < kColumns; ++n)
    greatest[n] = std::max(exponent_of(sums[n], least_c_exponent), least_c_exponent - 7);
  for (unsigned k = 0; k < band->depth; ++k) {
    if (!(pass->taken_ks >> k & 1)) continue;
    const int a = exponent_of(band->a.at(k, row), pass->least_a_exponent);
    const float* b = &band->b.at(band->place(k, row), column);
    for (unsigned n = 0; n < kColumns; ++n)
      greatest[n] = std::max(greatest[n], a + exponent_of(b[n], pass->least_b_exponent));
  }

  double scales[kColumns];
  double units[kColumns];
  for (unsigned n = 0; n < kColumns; ++n) {
    scales[n] = power_of_two(int(pass->kept) - greatest[n]);
    units[n] = std::trunc(sums[n] * scales[n]);
  }
  for (unsigned k = 0; k < band->depth; ++k) {
    if (!(pass->taken_ks >> k & 1)) continue;
    const double a = band->a.at(k, row);
    const float* b = &band->b.at(band->place(k, row), column);
    for (unsigned n = 0; n < kColumns; ++n) units[n] += std::trunc(a * b[n] * scales[n]);
  }
  for (unsigned n = 0; n < kColumns; ++n) sums[n] = round_sum(units[n] / scales[n], *pass);
}

void add_row(const ir::ProductForm& form, const Band& band, unsigned row, unsigned column, float* sums) {
  const bool is_half = form.c == Encoding::F16 && form.d == Encoding::F16;
  const bool is_fp8 = ir::encoded_bits(form.a) == 8;
  Pass pass{least_exponent(form.a), least_exponent(form.b), is_half, is_fp8 ? 13U : 25U, UINT32_MAX};
  const auto run = [&](uint32_t ks, float* into) {
    pass.taken_ks = ks;
    host::vectorized<run_pass>()(&band, &pass, row, column, into);
  };
  if (is_fp8 && form.summing == Summing::HopperMma) {
    // The factors are widened to f16, and C comes last, in an ordinary addition.
    pass = {least_exponent(Encoding::F16), least_exponent(Encoding::F16), is_half, 25};
    float products[kColumns] = {};
    run(0x33333333, products);
    run(0xcccccccc, products);
    for (unsigned n = 0; n < kColumns; ++n) sums[n] += products[n];
  } else if (form.a == Encoding::TF32 && form.summing == Summing::HopperWmma) {
    run(0x0f, sums);
    run(0xf0, sums);
  } else {
    run(UINT32_MAX, sums);
  }
}

}  // namespace

void add_as_hopper(const ir::ProductForm& form, const Band& band) {
  for (unsigned row = 0; row < kBandRows; ++row) {
    for (unsigned column = 0; column < band.columns; column += kColumns) {
      uint32_t* words = band.row(row) + column;
      float sums[kColumns];
      for (unsigned n = 0; n < kColumns; ++n) sums[n] = std::bit_cast<float>(words[n]);
      add_row(form, band, row, column, sums);
      for (unsigned n = 0; n < kColumns; ++n)
        words[n] = std::isnan(sums[n]) ? kBinary32.nan() : std::bit_cast<uint32_t>(sums[n]);
    }
  }
}

}  // namespace softwarp::exec
