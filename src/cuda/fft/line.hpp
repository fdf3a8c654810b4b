#pragma once

#include <complex>
#include <cstddef>
#include <memory>
#include <vector>

namespace softwarp::fft {

using Complex = std::complex<double>;

// The forward transform of one length, for one thread at a time.
class LineTransform {
 public:
  explicit LineTransform(size_t length);
  LineTransform(const LineTransform& other);
  ~LineTransform();

  // The two do not overlap.
  void apply(const Complex* from, Complex* to);

 private:
  struct Kernel;

  size_t length_;
  std::unique_ptr<Kernel> kernel_;
  // For a length with a large prime factor.
  std::vector<Complex> chirp_, filter_, padded_, spectrum_;
};

}  // namespace softwarp::fft
