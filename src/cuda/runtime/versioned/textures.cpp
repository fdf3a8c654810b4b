// Texture and surface objects, whose descriptions are longer in CUDA 13 than in 12.
#include <algorithm>

#include <utility>
#include "../arrays.hpp"

using namespace softwarp::runtime;

namespace {

CUDA_RESOURCE_DESC to_driver(const cudaResourceDesc& desc) {
  CUDA_RESOURCE_DESC resource{as<CUresourcetype>(desc.resType)};
  switch (desc.resType) {
    case cudaResourceTypeArray: resource.res.array = {as<CUarray>(desc.res.array.array)}; return resource;
    case cudaResourceTypeMipmappedArray:
      resource.res.mipmap = {as<CUmipmappedArray>(desc.res.mipmap.mipmap)};
      return resource;
    case cudaResourceTypeLinear: {
      const auto& [pointer, element, bytes] = desc.res.linear;
      const auto [format, channels] = to_format(element);
      resource.res.linear = {as<CUdeviceptr>(pointer), format, channels, bytes};
      return resource;
    }
    case cudaResourceTypePitch2D: {
      const auto& [pointer, element, width, height, pitch] = desc.res.pitch2D;
      const auto [format, channels] = to_format(element);
      resource.res.pitch2D = {as<CUdeviceptr>(pointer), format, channels, width, height, pitch};
      return resource;
    }
  }
  throw cudaErrorInvalidValue;
}

cudaResourceDesc to_runtime(const CUDA_RESOURCE_DESC& resource) {
  cudaResourceDesc desc{as<cudaResourceType>(resource.resType)};
  switch (resource.resType) {
    case CU_RESOURCE_TYPE_ARRAY: desc.res.array = {as<cudaArray_t>(resource.res.array.hArray)}; break;
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
      desc.res.mipmap = {as<cudaMipmappedArray_t>(resource.res.mipmap.hMipmappedArray)};
      break;
    case CU_RESOURCE_TYPE_LINEAR: {
      const auto& [pointer, format, channels, bytes] = resource.res.linear;
      desc.res.linear = {as<void*>(pointer), to_channel_desc({format, channels}), bytes};
      break;
    }
    case CU_RESOURCE_TYPE_PITCH2D: {
      const auto& [pointer, format, channels, width, height, pitch] = resource.res.pitch2D;
      desc.res.pitch2D = {as<void*>(pointer), to_channel_desc({format, channels}), width, height, pitch};
      break;
    }
  }
  return desc;
}

cudaChannelFormatDesc element_of(const cudaResourceDesc& desc) {
  if (desc.resType == cudaResourceTypeLinear) return desc.res.linear.desc;
  if (desc.resType == cudaResourceTypePitch2D) return desc.res.pitch2D.desc;
  auto array = as<CUarray>(desc.res.array.array);
  if (desc.resType == cudaResourceTypeMipmappedArray) {
    check(call(cuMipmappedArrayGetLevel, &array, desc.res.mipmap.mipmap, 0));
  }
  return channel_desc(array);
}

// One channel of a view. Its formats come in threes, of 1, 2 and 4 channels; the compressed ones follow.
cudaChannelFormatDesc element_of(const cudaResourceViewDesc& view) {
  constexpr auto kUnsigned = cudaChannelFormatKindUnsigned;
  constexpr auto kSigned = cudaChannelFormatKindSigned;
  constexpr auto kFloat = cudaChannelFormatKindFloat;
  constexpr std::pair<int, cudaChannelFormatKind> kChannels[] = {{8, kUnsigned}, {8, kSigned},    {16, kUnsigned},
                                                                 {16, kSigned},  {32, kUnsigned}, {32, kSigned},
                                                                 {16, kFloat},   {32, kFloat}};
  const auto [bits, kind] = kChannels[(view.format - cudaResViewFormatUnsignedChar1) / 3];
  return {.x = bits, .f = kind};
}

void check_sampling(const cudaTextureDesc& desc, const cudaChannelFormatDesc& element) {
  const bool integer = element.f == cudaChannelFormatKindSigned || element.f == cudaChannelFormatKindUnsigned;
  if (desc.readMode == cudaReadModeNormalizedFloat) {
    require(element.x <= 16 && element.f != cudaChannelFormatKindFloat, cudaErrorInvalidNormSetting);
  } else {
    require(!integer || desc.filterMode != cudaFilterModeLinear, cudaErrorInvalidFilterSetting);
  }
}

constexpr struct {
  int cudaTextureDesc::* field;
  unsigned flag;
} kFlags[] = {
    {&cudaTextureDesc::sRGB, CU_TRSF_SRGB},
    {&cudaTextureDesc::normalizedCoords, CU_TRSF_NORMALIZED_COORDINATES},
    {&cudaTextureDesc::disableTrilinearOptimization, CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION},
    {&cudaTextureDesc::seamlessCubemap, CU_TRSF_SEAMLESS_CUBEMAP},
};

// The two APIs name these fields alike.
template <typename To, typename From>
To convert_sampler(const From& from) {
  To to{};
  const auto assign = []<typename T>(T& field, auto value) { field = as<T>(value); };
  for (int axis = 0; axis < 3; ++axis) assign(to.addressMode[axis], from.addressMode[axis]);
  assign(to.filterMode, from.filterMode);
  assign(to.mipmapFilterMode, from.mipmapFilterMode);
  to.maxAnisotropy = from.maxAnisotropy;
  to.mipmapLevelBias = from.mipmapLevelBias;
  to.minMipmapLevelClamp = from.minMipmapLevelClamp;
  to.maxMipmapLevelClamp = from.maxMipmapLevelClamp;
  std::copy_n(from.borderColor, 4, to.borderColor);
  return to;
}

template <typename To, typename From>
To convert_view(const From& from) {
  return {as<decltype(To::format)>(from.format),
          from.width,
          from.height,
          from.depth,
          from.firstMipmapLevel,
          from.lastMipmapLevel,
          from.firstLayer,
          from.lastLayer};
}

template <typename Query>
cudaError_t get_resource(Query query, cudaResourceDesc* desc, unsigned long long object) {
  return enter([&] {
    CUDA_RESOURCE_DESC resource{};
    check(query(&resource, object));
    required(desc) = to_runtime(resource);
  });
}

}  // namespace

cudaError_t cudaCreateTextureObject(cudaTextureObject_t* texture, const cudaResourceDesc* resource_desc,
                                    const cudaTextureDesc* desc, const cudaResourceViewDesc* view_desc) {
  return enter([&] {
    const CUDA_RESOURCE_DESC resource = to_driver(required(resource_desc));
    auto sampler = convert_sampler<CUDA_TEXTURE_DESC>(required(desc));
    if (desc->readMode == cudaReadModeElementType) sampler.flags = CU_TRSF_READ_AS_INTEGER;
    for (const auto& [field, flag] : kFlags) sampler.flags |= desc->*field != 0 ? flag : 0;
    if (view_desc == nullptr) {
      check_sampling(*desc, element_of(*resource_desc));
      return cuTexObjectCreate(texture, &resource, &sampler, nullptr);
    }
    if (view_desc->format > cudaResViewFormatNone && view_desc->format <= cudaResViewFormatFloat4)
      check_sampling(*desc, element_of(*view_desc));
    const auto view = convert_view<CUDA_RESOURCE_VIEW_DESC>(*view_desc);
    return cuTexObjectCreate(texture, &resource, &sampler, &view);
  });
}

cudaError_t cudaGetTextureObjectTextureDesc(cudaTextureDesc* desc, cudaTextureObject_t texture) {
  return enter([&] {
    CUDA_TEXTURE_DESC sampler{};
    check(cuTexObjectGetTextureDesc(&sampler, texture));
    required(desc) = convert_sampler<cudaTextureDesc>(sampler);
    desc->readMode = sampler.flags & CU_TRSF_READ_AS_INTEGER ? cudaReadModeElementType : cudaReadModeNormalizedFloat;
    for (const auto& [field, flag] : kFlags) desc->*field = (sampler.flags & flag) != 0;
  });
}

cudaError_t cudaGetTextureObjectResourceViewDesc(cudaResourceViewDesc* desc, cudaTextureObject_t texture) {
  return enter([&] {
    CUDA_RESOURCE_VIEW_DESC view{};
    check(cuTexObjectGetResourceViewDesc(&view, texture));
    required(desc) = convert_view<cudaResourceViewDesc>(view);
  });
}

cudaError_t cudaGetTextureObjectResourceDesc(cudaResourceDesc* desc, cudaTextureObject_t texture) {
  return get_resource(cuTexObjectGetResourceDesc, desc, texture);
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t* surface, const cudaResourceDesc* desc) {
  return enter([&] {
    const CUDA_RESOURCE_DESC resource = to_driver(required(desc));
    return cuSurfObjectCreate(surface, &resource);
  });
}

cudaError_t cudaGetSurfaceObjectResourceDesc(cudaResourceDesc* desc, cudaSurfaceObject_t surface) {
  return get_resource(cuSurfObjectGetResourceDesc, desc, surface);
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t texture) {
  return texture == 0 ? cudaSuccess : forward(cuTexObjectDestroy, texture);
}

cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t surface) {
  return surface == 0 ? cudaSuccess : forward(cuSurfObjectDestroy, surface);
}
