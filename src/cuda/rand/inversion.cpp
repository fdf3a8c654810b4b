// Numbers that each come from one word, through the inverse of their distribution.
#include <cmath>
#include <numbers>

#include "sequence.hpp"

namespace softwarp::rand {

double normal_quantile(uint64_t fraction, unsigned bits) {
  // The lower tail has the precision, so the upper one is its mirror image.
  const uint64_t one = uint64_t{1} << bits;
  const bool is_upper = fraction > one / 2;
  const double share = (double(is_upper ? one - 1 - fraction : fraction) + 0.5) / double(one);
  // Formula 26.2.22 of Abramowitz and Stegun, refined by Halley's method.
  const double t = std::sqrt(-2 * std::log(share));
  double x = (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t)) - t;
  for (int i = 0; i < 3; ++i) {
    const double error = std::erfc(-x / std::numbers::sqrt2) / 2 - share;
    const double step = error * std::sqrt(2 * std::numbers::pi) * std::exp(x * x / 2);
    x -= step / (1 + x * step / 2);
  }
  return is_upper ? -x : x;
}

void store_inverted(Variate variate, uint32_t word, void* to, size_t index) {
  switch (variate) {
    case Variate::Uniform: static_cast<float*>(to)[index] = to_uniform(word); break;
    case Variate::UniformDouble: static_cast<double*>(to)[index] = to_uniform_double(word); break;
    case Variate::Normal: static_cast<float*>(to)[index] = float(normal_quantile(word, 32)); break;
    case Variate::NormalDouble: static_cast<double*>(to)[index] = normal_quantile(word, 32); break;
    default: static_cast<uint32_t*>(to)[index] = word;
  }
}

}  // namespace softwarp::rand
