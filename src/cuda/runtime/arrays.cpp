#include "arrays.hpp"

#include <initializer_list>

namespace softwarp::runtime {
namespace {

struct FormatRow {
  cudaChannelFormatKind kind;
  int bits;  // of each channel
  CUarray_format format;
};

constexpr FormatRow kFormats[] = {
    {cudaChannelFormatKindUnsigned, 8, CU_AD_FORMAT_UNSIGNED_INT8},
    {cudaChannelFormatKindUnsigned, 16, CU_AD_FORMAT_UNSIGNED_INT16},
    {cudaChannelFormatKindUnsigned, 32, CU_AD_FORMAT_UNSIGNED_INT32},
    {cudaChannelFormatKindSigned, 8, CU_AD_FORMAT_SIGNED_INT8},
    {cudaChannelFormatKindSigned, 16, CU_AD_FORMAT_SIGNED_INT16},
    {cudaChannelFormatKindSigned, 32, CU_AD_FORMAT_SIGNED_INT32},
    {cudaChannelFormatKindFloat, 16, CU_AD_FORMAT_HALF},
    {cudaChannelFormatKindFloat, 32, CU_AD_FORMAT_FLOAT},
    {cudaChannelFormatKindUnsignedNormalized8X1, 8, CU_AD_FORMAT_UNORM_INT8X1},
    {cudaChannelFormatKindUnsignedNormalized8X2, 8, CU_AD_FORMAT_UNORM_INT8X2},
    {cudaChannelFormatKindUnsignedNormalized8X4, 8, CU_AD_FORMAT_UNORM_INT8X4},
    {cudaChannelFormatKindUnsignedNormalized16X1, 16, CU_AD_FORMAT_UNORM_INT16X1},
    {cudaChannelFormatKindUnsignedNormalized16X2, 16, CU_AD_FORMAT_UNORM_INT16X2},
    {cudaChannelFormatKindUnsignedNormalized16X4, 16, CU_AD_FORMAT_UNORM_INT16X4},
    {cudaChannelFormatKindSignedNormalized8X1, 8, CU_AD_FORMAT_SNORM_INT8X1},
    {cudaChannelFormatKindSignedNormalized8X2, 8, CU_AD_FORMAT_SNORM_INT8X2},
    {cudaChannelFormatKindSignedNormalized8X4, 8, CU_AD_FORMAT_SNORM_INT8X4},
    {cudaChannelFormatKindSignedNormalized16X1, 16, CU_AD_FORMAT_SNORM_INT16X1},
    {cudaChannelFormatKindSignedNormalized16X2, 16, CU_AD_FORMAT_SNORM_INT16X2},
    {cudaChannelFormatKindSignedNormalized16X4, 16, CU_AD_FORMAT_SNORM_INT16X4},
};

cudaChannelFormatDesc repeat_channel(const FormatRow& row, unsigned channels) {
  const auto bits = [&](unsigned channel) { return channel < channels ? row.bits : 0; };
  return {bits(0), bits(1), bits(2), bits(3), row.kind};
}

CUDA_ARRAY3D_DESCRIPTOR to_descriptor(const cudaChannelFormatDesc* desc, cudaExtent extent, unsigned flags) {
  const Format format = to_format(required(desc));
  return {extent.width, extent.height, extent.depth, format.format, format.channels, flags};
}

}  // namespace

Format to_format(const cudaChannelFormatDesc& desc) {
  for (const FormatRow& row : kFormats) {
    if (row.kind != desc.f || row.bits != desc.x) continue;
    for (const unsigned channels : {1, 2, 4}) {
      const cudaChannelFormatDesc candidate = repeat_channel(row, channels);
      if (candidate.y == desc.y && candidate.z == desc.z && candidate.w == desc.w) return {row.format, channels};
    }
  }
  const bool video_or_compressed =
      desc.f == cudaChannelFormatKindNV12 || desc.f >= cudaChannelFormatKindUnsignedBlockCompressed1;
  throw video_or_compressed ? cudaErrorNotSupported : cudaErrorInvalidChannelDescriptor;
}

cudaChannelFormatDesc to_channel_desc(Format format) {
  for (const FormatRow& row : kFormats) {
    if (row.format == format.format) return repeat_channel(row, format.channels);
  }
  throw cudaErrorInvalidChannelDescriptor;
}

CUDA_ARRAY3D_DESCRIPTOR describe(CUarray array) {
  CUDA_ARRAY3D_DESCRIPTOR descriptor{};
  check(cuArray3DGetDescriptor(&descriptor, array));
  return descriptor;
}

cudaChannelFormatDesc channel_desc(CUarray array) {
  const CUDA_ARRAY3D_DESCRIPTOR descriptor = describe(array);
  return to_channel_desc({descriptor.Format, descriptor.NumChannels});
}

size_t element_bytes(CUarray array) {
  const cudaChannelFormatDesc desc = channel_desc(array);
  return (desc.x + desc.y + desc.z + desc.w) / 8;
}

}  // namespace softwarp::runtime

using namespace softwarp::runtime;

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

cudaError_t cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* desc, cudaExtent extent,
                              unsigned flags) {
  return enter([&] {
    const CUDA_ARRAY3D_DESCRIPTOR descriptor = to_descriptor(desc, extent, flags);
    return call(cuArray3DCreate, array, &descriptor);
  });
}

cudaError_t cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc* desc, size_t width, size_t height,
                            unsigned flags) {
  return cudaMalloc3DArray(array, desc, {width, height, 0}, flags);
}

cudaError_t cudaMallocMipmappedArray(cudaMipmappedArray_t* array, const cudaChannelFormatDesc* desc, cudaExtent extent,
                                     unsigned levels, unsigned flags) {
  return enter([&] {
    const CUDA_ARRAY3D_DESCRIPTOR descriptor = to_descriptor(desc, extent, flags);
    return call(cuMipmappedArrayCreate, array, &descriptor, levels);
  });
}

cudaError_t cudaFreeArray(cudaArray_t array) { return array == nullptr ? cudaSuccess : forward(cuArrayDestroy, array); }

cudaError_t cudaFreeMipmappedArray(cudaMipmappedArray_t array) {
  return array == nullptr ? cudaSuccess : forward(cuMipmappedArrayDestroy, array);
}

cudaError_t cudaGetChannelDesc(cudaChannelFormatDesc* desc, cudaArray_const_t array) {
  return enter([&] { required(desc) = channel_desc(as<CUarray>(array)); });
}

cudaError_t cudaArrayGetInfo(cudaChannelFormatDesc* desc, cudaExtent* extent, unsigned* flags, cudaArray_t array) {
  return enter([&] {
    const CUDA_ARRAY3D_DESCRIPTOR descriptor = describe(as<CUarray>(array));
    if (desc != nullptr) *desc = to_channel_desc({descriptor.Format, descriptor.NumChannels});
    if (extent != nullptr) *extent = {descriptor.Width, descriptor.Height, descriptor.Depth};
    if (flags != nullptr) *flags = descriptor.Flags;
  });
}

FORWARD(cudaGetMipmappedArrayLevel, 3, cuMipmappedArrayGetLevel)
FORWARD(cudaArrayGetPlane, 3, cuArrayGetPlane)
FORWARD(cudaArrayGetMemoryRequirements, 3, cuArrayGetMemoryRequirements)
FORWARD(cudaArrayGetSparseProperties, 2, cuArrayGetSparseProperties)
FORWARD(cudaMipmappedArrayGetMemoryRequirements, 3, cuMipmappedArrayGetMemoryRequirements)
FORWARD(cudaMipmappedArrayGetSparseProperties, 2, cuMipmappedArrayGetSparseProperties)
