#include <algorithm>
#include <cmath>

#include "team.hpp"

namespace softwarp::nccl {
namespace {

// Integers wrap, and the least and greatest pass over a NaN.
template <typename T>
void combine(ncclRedOp_t reduction, const T* terms, int ranks, size_t count, T* result) {
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto fold = [&](auto operation) {
    std::copy_n(terms, count, result);
    for (int rank = 1; rank < ranks; ++rank)
      std::transform(result, result + count, terms + rank * count, result, operation);
  };
  switch (reduction) {
    case ncclProd: return fold([](T a, T b) { return T(Wide(a) * Wide(b)); });
    case ncclMax: return fold([](T a, T b) { return b > a || std::isnan(a) ? b : a; });
    case ncclMin: return fold([](T a, T b) { return b < a || std::isnan(a) ? b : a; });
    default: fold([](T a, T b) { return T(Wide(a) + Wide(b)); });
  }
  for (size_t i = 0; reduction == ncclAvg && i < count; ++i) result[i] /= ranks;
}

}  // namespace

size_t bytes_of(ncclDataType_t type) {
  constexpr size_t kBytes[ncclNumTypes] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
  require(type >= 0 && type < ncclNumTypes, "datatype");
  return kBytes[type];
}

cudaDataType data_type_of(ncclDataType_t type) {
  switch (type) {
    case ncclInt8: return CUDA_R_8I;
    case ncclInt32: return CUDA_R_32I;
    case ncclFloat16: return CUDA_R_16F;
    case ncclBfloat16: return CUDA_R_16BF;
    case ncclFloat32: return CUDA_R_32F;
    case ncclFloat64: return CUDA_R_64F;
    case ncclFloat8e4m3: return CUDA_R_8F_E4M3;
    case ncclFloat8e5m2: return CUDA_R_8F_E5M2;
    default: unsupported("a factor that is an unsigned or 64-bit integer");
  }
}

void reduce(ncclDataType_t type, ncclRedOp_t reduction, const char* terms, int ranks, size_t count, void* result) {
  const auto as = [&]<typename T>(T) {
    combine(reduction, reinterpret_cast<const T*>(terms), ranks, count, static_cast<T*>(result));
  };
  switch (type) {
    case ncclInt8: return as(int8_t{});
    case ncclUint8: return as(uint8_t{});
    case ncclInt32: return as(int32_t{});
    case ncclUint32: return as(uint32_t{});
    case ncclInt64: return as(int64_t{});
    case ncclUint64: return as(uint64_t{});
    case ncclFloat32: return as(float{});
    case ncclFloat64: return as(double{});
    default: break;
  }
  std::vector<float> wide((ranks + 1) * count);
  float* combined = wide.data() + ranks * count;
  widen(data_type_of(type), terms, ranks * count, wide.data());
  combine(reduction, wide.data(), ranks, count, combined);
  narrow(data_type_of(type), combined, count, result);
}

}  // namespace softwarp::nccl
