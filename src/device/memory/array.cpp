#include "device/memory/array.hpp"

#include <algorithm>
#include <bit>

#include "device/context.hpp"
#include "device/properties.hpp"

namespace softwarp::device {
namespace {

// Layers and faces are counted as depth, but are no dimension.
bool has_slices(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  return shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
}

// For some uses an array of one or two dimensions has lower limits.
void check_sides(const CUDA_ARRAY3D_DESCRIPTOR& shape, CUdevice_attribute limit, const char* use) {
  if (shape.Depth == 0 && !is_within(std::max(shape.Width, shape.Height), limit))
    refuse(CUDA_ERROR_INVALID_VALUE, "{} has sides of at most {}", use, device_attribute(limit, 0));
}

bool is_within_limits(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  if (has_slices(shape)) {
    const size_t layers = shape.Flags & CUDA_ARRAY3D_CUBEMAP ? shape.Depth / kCubeFaces : shape.Depth;
    return is_within(std::max(shape.Width, shape.Height), CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_WIDTH) &&
           is_within(layers, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS);
  }
  if (shape.Depth == 0) {
    return is_within(shape.Width, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH) &&
           is_within(shape.Height, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT);
  }
  const size_t side = std::max(shape.Width, shape.Height);
  return is_within(std::max(side, shape.Depth), CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH) ||
         (is_within(side, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE) &&
          is_within(shape.Depth, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE));
}

ir::TextureLevel lay_out(const CUDA_ARRAY3D_DESCRIPTOR& shape, const TexelFormat& format) {
  if (shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) {
    fail(Failure::Unsupported, "sparse arrays and deferred mapping are not supported");
  }
  const bool is_layered = shape.Flags & CUDA_ARRAY3D_LAYERED;
  require(shape.Flags < 2 * CUDA_ARRAY3D_VIDEO_ENCODE_DECODE && shape.Width > 0 && is_within_limits(shape));
  require(is_layered ? shape.Depth > 0 : shape.Height > 0 || shape.Depth == 0);
  if (shape.Flags & CUDA_ARRAY3D_CUBEMAP) {
    require(shape.Width == shape.Height && (is_layered ? shape.Depth % kCubeFaces == 0 : shape.Depth == kCubeFaces));
  }
  if (shape.Flags & (CUDA_ARRAY3D_DEPTH_TEXTURE | CUDA_ARRAY3D_COLOR_ATTACHMENT))
    refuse(CUDA_ERROR_INVALID_VALUE, "only a graphics API's arrays can be depth textures or colour attachments");
  if (shape.Flags & CUDA_ARRAY3D_TEXTURE_GATHER) {
    require(shape.Height > 0 && shape.Depth == 0);
    check_sides(shape, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_WIDTH, "an array to gather from");
  }
  if (shape.Flags & CUDA_ARRAY3D_SURFACE_LDST && shape.Height == 0)
    check_sides(shape, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH, "a surface of one dimension");

  ir::TextureLevel layout;
  layout.width = shape.Width;
  layout.height = std::max<size_t>(shape.Height, 1);
  layout.depth = std::max<size_t>(shape.Depth, 1);
  constexpr uint64_t kWidestSurfaceAccess = 16;
  layout.row_pitch = round_up(shape.Width * format.bytes(), kWidestSurfaceAccess);
  layout.slice_pitch = layout.row_pitch * layout.height;
  return layout;
}

}  // namespace

TexelFormat TexelFormat::of(CUarray_format format, unsigned channels) {
  using enum ir::ChannelKind;
  require(channels == 1 || channels == 2 || channels == 4);
  const uint8_t count = channels;
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8: return {Unsigned, 1, count};
    case CU_AD_FORMAT_UNSIGNED_INT16: return {Unsigned, 2, count};
    case CU_AD_FORMAT_UNSIGNED_INT32: return {Unsigned, 4, count};
    case CU_AD_FORMAT_SIGNED_INT8: return {Signed, 1, count};
    case CU_AD_FORMAT_SIGNED_INT16: return {Signed, 2, count};
    case CU_AD_FORMAT_SIGNED_INT32: return {Signed, 4, count};
    case CU_AD_FORMAT_HALF: return {Float, 2, count};
    case CU_AD_FORMAT_FLOAT: return {Float, 4, count};
    default: break;
  }
  if (format >= CU_AD_FORMAT_UNORM_INT8X1 && format <= CU_AD_FORMAT_SNORM_INT16X4) {
    // These are numbered by sign, then by width, then by 1, 2 or 4 channels.
    const unsigned index = format - CU_AD_FORMAT_UNORM_INT8X1;
    require(channels == 1u << index % 3);
    return {index < 6 ? Unsigned : Signed, static_cast<uint8_t>(1 + index / 3 % 2), count, true};
  }
  require(format == CU_AD_FORMAT_UNORM_INT_101010_2 ||
          (format >= CU_AD_FORMAT_BC1_UNORM && format <= CU_AD_FORMAT_YUV444_16bit_SemiPlanar));
  fail(Failure::Unsupported, "the array format {:#x} is not supported: it is compressed, packed or for video",
       unsigned{format});
}

Array::Array(const Context& context, const CUDA_ARRAY3D_DESCRIPTOR& descriptor, bool is_level)
    : descriptor_(descriptor),
      format_(TexelFormat::of(descriptor.Format, descriptor.NumChannels)),
      is_level_(is_level),
      layout_(lay_out(descriptor, format_)),
      storage_({.bytes = layout_.slice_pitch * layout_.depth,
                .kind = MemoryKind::Array,
                .device = context.device(),
                .context = context.handle()}) {
  layout_.address = storage_.address();
}

uint8_t Array::dimensions() const {
  if (descriptor_.Height == 0) return 1;
  return descriptor_.Depth == 0 || has_slices(descriptor_) ? 2 : 3;
}

MipmappedArray::MipmappedArray(const Context& context, const CUDA_ARRAY3D_DESCRIPTOR& descriptor,
                               unsigned level_count) {
  check_sides(descriptor, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH, "a mipmapped array");
  CUDA_ARRAY3D_DESCRIPTOR shape = descriptor;
  const size_t longest = std::max({shape.Width, shape.Height, has_slices(shape) ? 0 : shape.Depth, size_t{1}});
  level_count = std::clamp<unsigned>(level_count, 1, std::bit_width(longest));
  const auto halve = [](size_t& size) { size = size > 1 ? size / 2 : size; };
  while (levels_.size() < level_count) {
    levels_.push_back(std::make_shared<Array>(context, shape, /*is_level=*/true));
    halve(shape.Width);
    halve(shape.Height);
    if (!has_slices(shape)) halve(shape.Depth);
  }
  for (const auto& level : levels_) level->publish();
}

void MipmappedArray::on_withdraw() {
  for (const auto& level : levels_) level->withdraw();
}

}  // namespace softwarp::device
