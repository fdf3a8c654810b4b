#include "shim/elements.hpp"

#include <cmath>
#include <cstdint>

#include "support/error.hpp"
#include "support/host/vectors.hpp"
#include "support/small_float.hpp"

namespace softwarp::shim {
namespace {

template <typename Number>
struct Native {
  using Stored = Number;
  static Number decode(Number value) { return value; }
  static Number encode(double value) {
    if constexpr (std::is_integral_v<Number>) return static_cast<Number>(std::llrint(value));
    return static_cast<Number>(value);
  }
};

template <SmallFloat format, typename Bits>
struct Encoded {
  using Stored = Bits;
  static float decode(Bits bits) { return format.decode(bits); }
  static Bits encode(double value) { return format.encode(value, Rounding::Nearest, /*saturate=*/sizeof(Bits) == 1); }
};

template <typename Visitor>
auto visit(cudaDataType type, Visitor visitor) {
  switch (type) {
    case CUDA_R_8F_E4M3: return visitor(Encoded<kE4M3, uint8_t>{});
    case CUDA_R_8F_E5M2: return visitor(Encoded<kE5M2, uint8_t>{});
    case CUDA_R_16F: return visitor(Encoded<kHalf, uint16_t>{});
    case CUDA_R_16BF: return visitor(Encoded<kBrain, uint16_t>{});
    case CUDA_R_32F: return visitor(Native<float>{});
    case CUDA_R_64F: return visitor(Native<double>{});
    case CUDA_R_8I: return visitor(Native<int8_t>{});
    case CUDA_R_32I: return visitor(Native<int32_t>{});
    default: unsupported(fmt::format("data type {}", static_cast<int>(type)));
  }
}

bool has_vectors(cudaDataType type) { return (type == CUDA_R_16F || type == CUDA_R_16BF) && !host::lacking_features(); }

// These two convert whole vectors, and say how many elements that was.
[[SOFTWARP_VECTORS]] size_t widen_vectors(cudaDataType type, const void* from, size_t count, float* to) {
  for (size_t i = 0; i + 8 <= count; i += 8) {
    const auto halves = host::load<host::Halves>(static_cast<const uint16_t*>(from) + i);
    host::store(to + i, type == CUDA_R_16F ? host::widen(halves) : host::Floats(host::extend(halves) << 16));
  }
  return count / 8 * 8;
}

[[SOFTWARP_VECTORS]] size_t narrow_vectors(cudaDataType type, const float* from, size_t count, void* to) {
  for (size_t i = 0; i + 8 <= count; i += 8) {
    const host::Floats values = host::canonical(host::load<host::Floats>(from + i));
    const auto bits = host::Words(values);
    const host::Words rounded = bits == INT32_MAX ? bits : bits + 0x7fff + (bits >> 16 & 1);
    host::store(static_cast<uint16_t*>(to) + i,
                type == CUDA_R_16F ? host::narrow(values) : host::truncate(rounded >> 16));
  }
  return count / 8 * 8;
}

}  // namespace

cudaDataType real_type(cudaDataType type) {
  switch (type) {
    case CUDA_C_8I: return CUDA_R_8I;
    case CUDA_C_16F: return CUDA_R_16F;
    case CUDA_C_16BF: return CUDA_R_16BF;
    case CUDA_C_32F: return CUDA_R_32F;
    case CUDA_C_64F: return CUDA_R_64F;
    default: return type;
  }
}

size_t element_bytes(cudaDataType type) {
  const size_t parts = is_complex(type) ? 2 : 1;
  return parts * visit(real_type(type), []<typename Codec>(Codec) { return sizeof(typename Codec::Stored); });
}

template <typename T>
void widen(cudaDataType type, const void* from, size_t count, T* to) {
  if constexpr (kIsComplex<T>) {
    if (is_complex(type)) return widen(real_type(type), from, 2 * count, reinterpret_cast<RealOf<T>*>(to));
    for (size_t i = 0; i < count; ++i) to[i] = load<RealOf<T>>(type, from, i);
  } else {
    size_t done = 0;
    if constexpr (std::is_same_v<T, float>) done = has_vectors(type) ? widen_vectors(type, from, count, to) : 0;
    visit(type, [&]<typename Codec>(Codec) {
      const auto* stored = static_cast<const typename Codec::Stored*>(from);
      for (size_t i = done; i < count; ++i) to[i] = static_cast<T>(Codec::decode(stored[i]));
    });
  }
}

template <typename T>
void narrow(cudaDataType type, const T* from, size_t count, void* to) {
  if constexpr (kIsComplex<T>) {
    if (is_complex(type)) return narrow(real_type(type), reinterpret_cast<const RealOf<T>*>(from), 2 * count, to);
    for (size_t i = 0; i < count; ++i) store(type, to, i, from[i].real());
  } else {
    size_t done = 0;
    if constexpr (std::is_same_v<T, float>) done = has_vectors(type) ? narrow_vectors(type, from, count, to) : 0;
    visit(type, [&]<typename Codec>(Codec) {
      auto* stored = static_cast<typename Codec::Stored*>(to);
      for (size_t i = done; i < count; ++i) stored[i] = Codec::encode(from[i]);
    });
  }
}

void round_to_tf32(float* values, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const auto rounded = std::bit_cast<float>((std::bit_cast<uint32_t>(values[i]) + 0x1000) & 0xffffe000);
    values[i] = std::isnan(values[i]) ? values[i] : rounded;
  }
}

#define INSTANTIATE(T)                                        \
  template void widen(cudaDataType, const void*, size_t, T*); \
  template void narrow(cudaDataType, const T*, size_t, void*);
INSTANTIATE(float)
INSTANTIATE(double)
INSTANTIATE(ComplexFloat)
INSTANTIATE(ComplexDouble)

}  // namespace softwarp::shim
