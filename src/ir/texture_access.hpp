// The variants of the texture routines, whose first operand is the address of a Texture.
#pragma once

#include <bit>
#include <cstdint>

namespace softwarp::ir {

enum class LevelMode : uint8_t { Base, Explicit, Gradient };

// FetchTexture gives four words. After the texture come those of these operands that the variant calls for:
// sampler, layer, coordinates, level or the two gradients, offsets.
struct TextureFetch {
  uint32_t axes : 2 = 1;  // 3 for a direction into a cubemap
  uint32_t is_cube : 1 = false;
  uint32_t has_sampler : 1 = false;
  uint32_t has_layer : 1 = false;
  uint32_t has_offsets : 1 = false;
  uint32_t is_integral : 1 = false;  // the coordinates and the level are integers
  uint32_t gathers : 1 = false;      // one channel of the four texels that filtering would mix
  uint32_t channel : 8 = 0;
  LevelMode level_mode = LevelMode::Base;
  uint8_t unused = 0;

  static TextureFetch of(uint32_t variant) { return std::bit_cast<TextureFetch>(variant); }
  uint32_t variant() const { return std::bit_cast<uint32_t>(*this); }
};

// QueryTexture's second operand is a level.
enum class TextureQuery : uint32_t {
  Width,
  Height,
  SurfaceHeight,
  Depth,
  NormalizedCoordinates,
  Layers,
  Levels,
  Samples,
  ForcesUnnormalized,
  FilterMode,
  AddressModeX,
  AddressModeY,
  AddressModeZ,
  MemoryLayout,
};

}  // namespace softwarp::ir
