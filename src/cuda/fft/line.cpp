// KISS FFT does the arithmetic. It takes quadratic time in a prime factor, so Bluestein's algorithm turns a length with
// a large one into a convolution of a power of two.
#include "line.hpp"

#include <algorithm>
#include <bit>
#include <kissfft.hh>
#include <numbers>

namespace softwarp::fft {
namespace {

bool has_large_factor(size_t length) {
  constexpr size_t kLargestDirect = 31;
  for (size_t factor = 2; factor <= kLargestDirect; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length > 1;
}

}  // namespace

struct LineTransform::Kernel : kissfft<double> {
  explicit Kernel(size_t length) : kissfft(length, /*inverse=*/false) {}
};

LineTransform::LineTransform(size_t length) : length_(length) {
  const size_t size = has_large_factor(length) ? std::bit_ceil(2 * length - 1) : length;
  kernel_ = std::make_unique<Kernel>(size);
  if (size == length) return;
  for (auto* buffer : {&filter_, &padded_, &spectrum_}) buffer->resize(size);
  for (size_t i = 0; i < length; ++i) {
    chirp_.push_back(std::polar(1.0, -std::numbers::pi * double(i * i % (2 * length)) / double(length)));
    padded_[i] = padded_[(size - i) % size] = std::conj(chirp_[i]) / double(size);
  }
  kernel_->transform(padded_.data(), filter_.data());
}

LineTransform::LineTransform(const LineTransform& other)
    : length_(other.length_),
      kernel_(std::make_unique<Kernel>(*other.kernel_)),
      chirp_(other.chirp_),
      filter_(other.filter_),
      padded_(filter_.size()),
      spectrum_(filter_.size()) {}

LineTransform::~LineTransform() = default;

void LineTransform::apply(const Complex* from, Complex* to) {
  if (chirp_.empty()) return kernel_->transform(from, to);
  for (size_t i = 0; i < length_; ++i) padded_[i] = from[i] * chirp_[i];
  std::fill(padded_.begin() + length_, padded_.end(), Complex{});
  kernel_->transform(padded_.data(), spectrum_.data());
  // The inverse transform is the forward one between two conjugations.
  for (size_t i = 0; i < padded_.size(); ++i) padded_[i] = std::conj(spectrum_[i] * filter_[i]);
  kernel_->transform(padded_.data(), spectrum_.data());
  for (size_t i = 0; i < length_; ++i) to[i] = std::conj(spectrum_[i]) * chirp_[i];
}

}  // namespace softwarp::fft
