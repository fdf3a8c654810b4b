// The lanewise operations that take more than one C++ operator, on one lane. Written so that loops over them vectorise.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace softwarp::ir::scalar {

template <typename T>
using Signed = std::make_signed_t<T>;
template <typename T>
constexpr unsigned kBits = 8 * sizeof(T);
template <typename T>
constexpr T kSign = T(T(1) << (kBits<T> - 1));
template <typename T>
using Float = std::conditional_t<sizeof(T) == 4, float, double>;

template <typename T>
Float<T> real(T bits) {
  return std::bit_cast<Float<T>>(bits);
}
inline uint32_t bits(float value) { return std::bit_cast<uint32_t>(value); }
inline uint64_t bits(double value) { return std::bit_cast<uint64_t>(value); }

template <typename T>
T multiply_high(T a, T b) {
  using Narrow = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
  using Broad = std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;
  using Wide = std::conditional_t<sizeof(T) == 8, Broad, Narrow>;
  return T(Wide(a) * Wide(b) >> kBits<T>);
}

template <typename T>
T quotient(T a, T b) {
  if (b == 0) return T(-1);
  if (std::is_signed_v<T> && b == T(-1)) return T(0 - std::make_unsigned_t<T>(a));
  return T(a / b);
}

template <typename T>
T remainder(T a, T b) {
  if (b == 0) return T(-1);
  return std::is_signed_v<T> && b == T(-1) ? 0 : T(a % b);
}

template <typename T>
T reverse_bits(T a) {
  uint64_t x = __builtin_bswap64(a);
  x = (x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f);
  x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  return T(x >> (64 - kBits<T>));
}

inline uint32_t permute_bytes(uint32_t a, uint32_t b, uint32_t selectors) {
  uint32_t result = 0;
  for (unsigned i = 0; i < 4; ++i) {
    const uint32_t selector = selectors >> 4 * i;
    const uint32_t byte = (selector & 4 ? b : a) >> 8 * (selector & 3) & 0xff;
    result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

template <bool a_is_signed, bool b_is_signed>
uint32_t dot_bytes(uint32_t a, uint32_t b, uint32_t sum) {
  for (unsigned shift = 0; shift < 32; shift += 8) {
    const uint32_t x = a_is_signed ? uint32_t(int32_t(a << shift) >> 24) : a << shift >> 24;
    const uint32_t y = b_is_signed ? uint32_t(int32_t(b << shift) >> 24) : b << shift >> 24;
    sum += x * y;
  }
  return sum;
}

inline uint32_t flush(uint32_t a) { return a & 0x7f800000 ? a : a & kSign<uint32_t>; }

inline uint32_t canonical(uint32_t a) { return (a & 0x7fffffff) > 0x7f800000 ? 0x7fffffff : a; }

// A GPU and an x86 flush a result that is subnormal after rounding, and an Arm one that is so before. They differ where
// it rounds up to the least normal number, which twice the result shows.
constexpr uint32_t kLeastNormal = 0x00800000;
inline float unflush(float result, float doubled) {
  return (bits(doubled) & 0x7fffffff) == 2 * kLeastNormal ? real(bits(doubled) - kLeastNormal) : result;
}

// In binary64 they pass on the first operand that is a NaN, or else make a negative one. An Arm makes a positive one.
constexpr uint64_t kQuietBit = uint64_t{1} << 51;
constexpr uint64_t kNewNan = uint64_t{0xfff8} << 48;
inline double with_gpu_nan(double result, double a, double b = 0, double c = 0) {
  uint64_t nan = __builtin_isnan(c) ? bits(c) : kNewNan;
  nan = __builtin_isnan(b) ? bits(b) : nan;
  nan = __builtin_isnan(a) ? bits(a) : nan;
  return __builtin_isnan(result) ? real(nan | kQuietBit) : result;
}

template <bool is_max, typename T>
T extreme(T a, T b) {
  const Float<T> x = real(a);
  const Float<T> y = real(b);
  const T of_equals = is_max ? a & b : a | b;
  return x == y ? of_equals : (is_max ? x > y : x < y) || __builtin_isnan(y) ? a : b;
}

template <typename Integer, typename Real>
Integer saturate(Real x) {
  using Limits = std::numeric_limits<Integer>;
  constexpr Real kPastMax = Real((Limits::max() >> 1) + 1) * 2;
  const bool fits = x > Real(Limits::min()) && x < kPastMax;
  const auto inside = Integer(fits ? x : Real(0));
  return x >= kPastMax ? Limits::max() : x <= Real(Limits::min()) ? Limits::min() : inside;
}

}  // namespace softwarp::ir::scalar
