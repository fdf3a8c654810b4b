// Double-precision functions from libdevice. Each thread writes one row.
#include "common.cuh"

KERNEL double_functions(const double* xs, const double* ys, double* out) {
  const double x = xs[thread_index()], y = ys[thread_index()];
  const double results[] = {exp(x), log(x),      pow(fabs(x), y), sin(x),          cos(x * 0x1p40),
                            erf(x), atan2(x, y), rsqrt(fabs(x)),  tgamma(fabs(y)), x / y};
  for (u32 k = 0; k < 10; ++k) out[10 * thread_index() + k] = results[k];
}
