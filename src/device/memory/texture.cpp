#include "device/memory/texture.hpp"

#include <algorithm>
#include <bit>
#include <new>
#include <span>

#include "device/context.hpp"
#include "device/memory/array.hpp"
#include "device/properties.hpp"

namespace softwarp::device {
namespace {

TexelFormat describe_levels(std::span<const std::shared_ptr<Array>> levels, ir::Texture& texture) {
  const Array& first = *levels.front();
  texture.is_layered = first.descriptor().Flags & CUDA_ARRAY3D_LAYERED;
  texture.is_cubemap = first.descriptor().Flags & CUDA_ARRAY3D_CUBEMAP;
  texture.dimensions = first.dimensions();
  texture.level_count = levels.size();
  for (size_t i = 0; i < levels.size(); ++i) texture.levels[i] = levels[i]->layout();
  return first.format();
}

TexelFormat describe_resource(const CUDA_RESOURCE_DESC& resource, ir::Texture& texture) {
  ir::TextureLevel& level = texture.levels[0];
  switch (resource.resType) {
    case CU_RESOURCE_TYPE_ARRAY: {
      const auto array = Array::get(resource.res.array.hArray);
      return describe_levels({&array, 1}, texture);
    }
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
      return describe_levels(MipmappedArray::get(resource.res.mipmap.hMipmappedArray)->levels(), texture);
    case CU_RESOURCE_TYPE_LINEAR: {
      const auto& linear = resource.res.linear;
      const auto format = TexelFormat::of(linear.format, linear.numChannels);
      require(linear.devPtr % kTextureAlignment == 0 && linear.sizeInBytes / format.bytes() <= kMaxLinearTextureWidth);
      require(memory().covers(linear.devPtr, 1));
      texture.is_linear_memory = true;
      level = {linear.devPtr, linear.sizeInBytes, linear.sizeInBytes,
               static_cast<uint32_t>(linear.sizeInBytes / format.bytes())};
      return format;
    }
    case CU_RESOURCE_TYPE_PITCH2D: {
      const auto& image = resource.res.pitch2D;
      const auto format = TexelFormat::of(image.format, image.numChannels);
      require(image.width > 0 && image.height > 0 &&
              is_within(image.width, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH) &&
              is_within(image.height, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT) &&
              is_within(image.pitchInBytes, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH));
      if (image.devPtr % kTextureAlignment != 0)
        refuse(CUDA_ERROR_INVALID_VALUE, "a texture must start at a multiple of {} bytes", kTextureAlignment);
      require(image.pitchInBytes % kTexturePitchAlignment == 0 && image.pitchInBytes >= image.width * format.bytes() &&
              memory().covers(image.devPtr, 1));
      texture.dimensions = 2;
      level = {image.devPtr, image.pitchInBytes, image.pitchInBytes * image.height, static_cast<uint32_t>(image.width),
               static_cast<uint32_t>(image.height)};
      return format;
    }
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

TexelFormat view_format(CUresourceViewFormat format) {
  // The view formats come in threes, of 1, 2 and 4 channels.
  constexpr CUarray_format kChannelFormats[] = {
      CU_AD_FORMAT_UNSIGNED_INT8,  CU_AD_FORMAT_SIGNED_INT8,  CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16,
      CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32, CU_AD_FORMAT_HALF,           CU_AD_FORMAT_FLOAT};
  require(format > CU_RES_VIEW_FORMAT_NONE && format <= CU_RES_VIEW_FORMAT_UNSIGNED_BC7);
  if (format > CU_RES_VIEW_FORMAT_FLOAT_4X32) fail(Failure::Unsupported, "block-compressed textures are not supported");
  const unsigned index = format - CU_RES_VIEW_FORMAT_UINT_1X8;
  return TexelFormat::of(kChannelFormats[index / 3], 1u << index % 3);
}

void apply_view(const CUDA_RESOURCE_VIEW_DESC& view, ir::Texture& texture, TexelFormat& format) {
  const ir::TextureLevel& whole = texture.levels[0];
  const bool has_slices = texture.is_layered || texture.is_cubemap;
  if (view.width != whole.width || std::max<size_t>(view.height, 1) != whole.height ||
      (!has_slices && view.depth != (texture.dimensions == 3 ? whole.depth : 0))) {
    refuse(CUDA_ERROR_INVALID_VALUE, "a view must have the sizes of its array");
  }
  if (!has_slices && view.lastLayer != 0)
    refuse(CUDA_ERROR_INVALID_VALUE, "the view names layers, and its array has none");
  if (view.format != CU_RES_VIEW_FORMAT_NONE) {
    const TexelFormat viewed = view_format(view.format);
    require(viewed.bytes() == format.bytes());
    format = viewed;
  }
  require(view.firstMipmapLevel <= view.lastMipmapLevel && view.lastMipmapLevel < texture.level_count);
  texture.level_count = view.lastMipmapLevel - view.firstMipmapLevel + 1;
  std::rotate(texture.levels, texture.levels + view.firstMipmapLevel, std::end(texture.levels));
  if (!texture.is_layered) return;
  const unsigned faces = texture.is_cubemap ? kCubeFaces : 1;
  require(view.firstLayer <= view.lastLayer && view.lastLayer < texture.levels[0].depth / faces);
  for (ir::TextureLevel& level : std::span(texture.levels, texture.level_count)) {
    level.address += level.slice_pitch * view.firstLayer * faces;
    level.depth = (view.lastLayer - view.firstLayer + 1) * faces;
  }
}

ir::AddressMode address_mode(CUaddress_mode mode, bool is_normalized) {
  switch (mode) {
    case CU_TR_ADDRESS_MODE_WRAP: return is_normalized ? ir::AddressMode::Wrap : ir::AddressMode::Clamp;
    case CU_TR_ADDRESS_MODE_MIRROR: return is_normalized ? ir::AddressMode::Mirror : ir::AddressMode::Clamp;
    case CU_TR_ADDRESS_MODE_CLAMP: return ir::AddressMode::Clamp;
    case CU_TR_ADDRESS_MODE_BORDER: return ir::AddressMode::Border;
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

}  // namespace

ir::Texture describe_texture(const CUDA_RESOURCE_DESC& resource, const CUDA_TEXTURE_DESC& sampling,
                             const CUDA_RESOURCE_VIEW_DESC* view) {
  ir::Texture texture;
  TexelFormat format = describe_resource(resource, texture);
  if (view) {
    require(resource.resType == CU_RESOURCE_TYPE_ARRAY || resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY);
    apply_view(*view, texture, format);
  }
  texture.kind = format.kind;
  texture.channels = format.channels;
  texture.channel_bytes = format.channel_bytes;
  const bool is_narrow_integer = format.kind != ir::ChannelKind::Float && format.channel_bytes < 4;
  texture.reads_normalized = format.is_normalized || (is_narrow_integer && !(sampling.flags & CU_TRSF_READ_AS_INTEGER));
  texture.is_srgb = sampling.flags & CU_TRSF_SRGB;
  if (texture.is_linear_memory) {
    texture.is_plain_words = format.channels == 1 && format.channel_bytes == 4;
    return texture;
  }

  if (std::max<unsigned>(sampling.filterMode, sampling.mipmapFilterMode) > CU_TR_FILTER_MODE_LINEAR)
    refuse(CUDA_ERROR_INVALID_VALUE, "a filter is either POINT or LINEAR");
  if (sampling.flags & CU_TRSF_SEAMLESS_CUBEMAP && !texture.is_cubemap)
    refuse(CUDA_ERROR_INVALID_VALUE, "only a cubemap can be seamless");
  const bool reads_floats = format.kind == ir::ChannelKind::Float || texture.reads_normalized;
  texture.normalized_coordinates = sampling.flags & CU_TRSF_NORMALIZED_COORDINATES;
  texture.filters_texels = reads_floats && sampling.filterMode == CU_TR_FILTER_MODE_LINEAR;
  texture.filters_levels = reads_floats && sampling.mipmapFilterMode == CU_TR_FILTER_MODE_LINEAR;
  texture.seamless_cubemap = sampling.flags & CU_TRSF_SEAMLESS_CUBEMAP;
  for (unsigned axis = 0; axis < 3; ++axis)
    texture.address_modes[axis] = address_mode(sampling.addressMode[axis], texture.normalized_coordinates);
  for (unsigned channel = 0; channel < 4; ++channel)
    texture.border[channel] = std::bit_cast<uint32_t>(sampling.borderColor[channel]);
  texture.level_bias = sampling.mipmapLevelBias;
  texture.min_level = sampling.minMipmapLevelClamp;
  texture.max_level = sampling.maxMipmapLevelClamp;
  return texture;
}

TextureObject::TextureObject(const Context& context, const CUDA_RESOURCE_DESC& resource,
                             const CUDA_TEXTURE_DESC* sampling, const CUDA_RESOURCE_VIEW_DESC* view)
    : resource(resource),
      sampling(sampling ? *sampling : CUDA_TEXTURE_DESC{.flags = CU_TRSF_READ_AS_INTEGER}),
      view(view ? *view : CUDA_RESOURCE_VIEW_DESC{}),
      description_({.bytes = sizeof(ir::Texture),
                    .kind = MemoryKind::Descriptor,
                    .device = context.device(),
                    .context = context.handle()}) {
  require(sampling || resource.resType == CU_RESOURCE_TYPE_ARRAY);
  new (pointer_to(description_.address())) ir::Texture(describe_texture(resource, this->sampling, view));
}

CUtexObject TextureObject::open(const Context& context, const CUDA_RESOURCE_DESC& resource,
                                const CUDA_TEXTURE_DESC* sampling, const CUDA_RESOURCE_VIEW_DESC* view) {
  const auto object = std::make_shared<TextureObject>(context, resource, sampling, view);
  object->publish(context.handle(), object->description_.address());
  return object->handle();
}

uint64_t TextureReference::bind_linear(uint64_t address, uint64_t bytes) {
  const uint64_t offset = address % kTextureAlignment;
  if (address == 0) {
    change().resource.reset();
  } else {
    const auto allocation = memory().find(address);
    require(allocation.has_value());
    if (!memory().covers(address, bytes)) bytes = allocation->end() - address;
    bind({CU_RESOURCE_TYPE_LINEAR, {.linear = {address - offset, state_.format, state_.channels, bytes + offset}}});
  }
  return offset;
}

void TextureReference::bind(const CUDA_RESOURCE_DESC& resource) {
  describe_texture(resource, state_.sampling);
  change().resource = resource;
}

ir::Texture TextureReference::describe() const {
  ir::Texture texture{.is_linear_memory = true};
  if (state_.resource) {
    CUDA_RESOURCE_DESC resource = *state_.resource;
    if (resource.resType == CU_RESOURCE_TYPE_LINEAR) {
      resource.res.linear.format = state_.format;
      resource.res.linear.numChannels = state_.channels;
    }
    try {
      texture = describe_texture(resource, state_.sampling);
    } catch (const Refusal&) {
      // Its memory was freed, which is no error unless a kernel fetches from it.
    }
  }
  texture.role = role_;
  return texture;
}

}  // namespace softwarp::device
