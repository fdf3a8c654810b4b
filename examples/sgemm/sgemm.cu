// Checks and times the tiled SGEMM in all four transposes.
#include "sgemm.cuh"

template <bool kTransposeA, bool kTransposeB>
void multiply_and_check(const Options& options, const char* name) {
  const int m = options.small ? 70 : 1024, n = options.small ? 45 : 1024, k = options.small ? 37 : 1024;
  Random random;
  const std::vector<float> a = random.floats(m * k), b = random.floats(k * n);
  const DeviceArray<float> device_a(a), device_b(b), c(m * n);
  const double seconds =
      best_seconds_of(options, [&] { sgemm<kTransposeA, kTransposeB>(device_a, device_b, c, m, n, k); });
  report_product(name, m, n, k, seconds, c.read(), [&](int index) {
    const int i = index / n, j = index % n;
    double sum = 0;
    for (int l = 0; l < k; ++l) sum += a[kTransposeA ? l * m + i : i * k + l] * b[kTransposeB ? j * k + l : l * n + j];
    return sum;
  });
}

int main(int argc, char** argv) {
  const Options options = start(argc, argv);
  multiply_and_check<false, false>(options, "SGEMM NN");
  multiply_and_check<false, true>(options, "SGEMM NT");
  multiply_and_check<true, false>(options, "SGEMM TN");
  multiply_and_check<true, true>(options, "SGEMM TT");
}
