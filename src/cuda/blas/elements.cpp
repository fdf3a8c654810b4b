#include "elements.hpp"

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "support/error.hpp"
#include "support/small_float.hpp"

namespace softwarp::blas {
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

template <SmallFloat format>
struct Encoded {
  using Stored = uint16_t;
  static float decode(uint16_t bits) { return format.decode(bits); }
  static uint16_t encode(double value) { return format.encode(value); }
};

template <typename Visitor>
auto visit(cudaDataType type, Visitor visitor) {
  switch (type) {
    case CUDA_R_16F: return visitor(Encoded<kHalf>{});
    case CUDA_R_16BF: return visitor(Encoded<kBrain>{});
    case CUDA_R_32F: return visitor(Native<float>{});
    case CUDA_R_64F: return visitor(Native<double>{});
    case CUDA_R_8I: return visitor(Native<int8_t>{});
    case CUDA_R_32I: return visitor(Native<int32_t>{});
    default: fail(Failure::Internal, "no conversion for data type {}", static_cast<int>(type));
  }
}

}  // namespace

size_t element_bytes(cudaDataType type) {
  if (type == CUDA_C_32F) return sizeof(std::complex<float>);
  if (type == CUDA_C_64F) return sizeof(std::complex<double>);
  return visit(type, []<typename Codec>(Codec) { return sizeof(typename Codec::Stored); });
}

template <typename T>
void widen(cudaDataType type, const void* from, size_t count, T* to) {
  visit(type, [&]<typename Codec>(Codec) {
    const auto* stored = static_cast<const typename Codec::Stored*>(from);
    for (size_t i = 0; i < count; ++i) to[i] = static_cast<T>(Codec::decode(stored[i]));
  });
}

template <typename T>
void narrow(cudaDataType type, const T* from, size_t count, void* to) {
  visit(type, [&]<typename Codec>(Codec) {
    auto* stored = static_cast<typename Codec::Stored*>(to);
    for (size_t i = 0; i < count; ++i) stored[i] = Codec::encode(from[i]);
  });
}

template void widen(cudaDataType, const void*, size_t, float*);
template void widen(cudaDataType, const void*, size_t, double*);
template void narrow(cudaDataType, const float*, size_t, void*);
template void narrow(cudaDataType, const double*, size_t, void*);

}  // namespace softwarp::blas
