// How textures and surfaces are described to kernels. A handle, and the symbol of a .texref or .surfref, is the address
// of a Texture. The device fills it in; lowered code and the texture routines read it.
#pragma once

#include <cstdint>

namespace softwarp::ir {

// What a reference was declared as. To istypep, an object is none of the three.
enum class TextureRole : uint8_t { Object, Texture, Surface, Sampler };
enum class ChannelKind : uint8_t { Unsigned, Signed, Float };
enum class AddressMode : uint8_t { Wrap, Clamp, Mirror, Border };

// One mipmap level. A dimension that the image lacks is 1; layers and a cubemap's faces count as depth.
struct TextureLevel {
  uint64_t address = 0;
  uint64_t row_pitch = 0;
  uint64_t slice_pitch = 0;
  uint32_t width = 0;
  uint32_t height = 1;
  uint32_t depth = 1;
};

constexpr unsigned kMaxTextureLevels = 18;

struct Texture {
  // Nonzero if this is linear memory with one 32-bit channel, which tex.1d then reads with a plain load.
  uint32_t is_plain_words = 0;
  bool is_linear_memory = false;  // not an array or pitched memory: no filtering, and zeros outside
  bool is_layered = false;
  bool is_cubemap = false;
  uint8_t dimensions = 1;

  ChannelKind kind = ChannelKind::Unsigned;
  uint8_t channels = 1;
  uint8_t channel_bytes = 4;
  TextureRole role = TextureRole::Object;

  bool reads_normalized = false;  // 8- and 16-bit integers come as floats in [0, 1] or [-1, 1]
  bool is_srgb = false;
  bool normalized_coordinates = false;
  bool filters_texels = false;
  bool filters_levels = false;
  bool seamless_cubemap = false;
  AddressMode address_modes[3] = {AddressMode::Clamp, AddressMode::Clamp, AddressMode::Clamp};
  uint32_t border[4] = {};  // the bits that the program gave: floats, unless fetches return integers
  float level_bias = 0;
  float min_level = 0;
  float max_level = 0;

  uint32_t level_count = 1;
  TextureLevel levels[kMaxTextureLevels];
};

}  // namespace softwarp::ir
