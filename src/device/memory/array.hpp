// CUDA arrays: images in memory of their own, stored row by row.
#pragma once

#include <memory>
#include <vector>

#include "device/memory/registry.hpp"
#include "device/objects.hpp"
#include "ir/texture.hpp"

namespace softwarp::device {

class Context;

constexpr unsigned kCubeFaces = 6;

struct TexelFormat {
  ir::ChannelKind kind;
  uint8_t channel_bytes;
  uint8_t channels;
  bool is_normalized = false;  // whatever the texture's flags say

  static TexelFormat of(CUarray_format format, unsigned channels);
  uint32_t bytes() const { return uint32_t{channel_bytes} * channels; }
};

class Array final : public Named<Array, CUarray> {
 public:
  Array(const Context& context, const CUDA_ARRAY3D_DESCRIPTOR& descriptor, bool is_level = false);

  const CUDA_ARRAY3D_DESCRIPTOR& descriptor() const { return descriptor_; }
  const TexelFormat& format() const { return format_; }
  const ir::TextureLevel& layout() const { return layout_; }
  uint64_t row_bytes() const { return uint64_t{layout_.width} * format_.bytes(); }
  uint8_t dimensions() const;
  // Of a mipmapped array, which alone destroys it.
  bool is_level() const { return is_level_; }

 private:
  const CUDA_ARRAY3D_DESCRIPTOR descriptor_;
  const TexelFormat format_;
  const bool is_level_;
  ir::TextureLevel layout_;
  OwnedMemory storage_;
};

class MipmappedArray final : public Named<MipmappedArray, CUmipmappedArray> {
 public:
  MipmappedArray(const Context& context, const CUDA_ARRAY3D_DESCRIPTOR& descriptor, unsigned level_count);

  const std::vector<std::shared_ptr<Array>>& levels() const { return levels_; }

 private:
  void on_withdraw() override;

  std::vector<std::shared_ptr<Array>> levels_;
};

}  // namespace softwarp::device
