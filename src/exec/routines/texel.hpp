// Texels, between their formats in memory and the four words that instructions see.
#pragma once

#include <array>
#include <cstdint>

#include "exec/routine.hpp"
#include "ir/texture.hpp"

namespace softwarp::exec {

using Texel = std::array<uint32_t, 4>;

constexpr int kWeightBits = 8;
constexpr int kWholeWeight = 1 << kWeightBits;

// The null handle is an empty texture.
const ir::Texture& texture_at(uint64_t handle);

// Whether the words are floats, which alone can be filtered.
inline bool reads_floats(const ir::Texture& texture) {
  return texture.kind == ir::ChannelKind::Float || (texture.reads_normalized && texture.channel_bytes < 4);
}

// The place must be inside the level.
Texel read_texel(const ir::Texture& texture, const ir::TextureLevel& level, uint32_t x, uint32_t y, uint32_t z);

// The least signed integer, normalised, is just below -1. It is filtered so, and only then brought to -1.
Texel finish_texel(const ir::Texture& texture, Texel texel);

// A border colour, as the texture's format would hold it.
Texel border_texel(const ir::Texture& texture, const uint32_t* colour);

// A sum of texels, whose weights come to kWholeWeight, in the precision that goes with the texture's format.
class Blend {
 public:
  explicit Blend(const ir::Texture& texture) : texture_(texture) {}

  void add(const Texel& texel, int weight);
  Texel result() const;

 private:
  static constexpr unsigned kMaxTexels = 16;  // a cube's corners, on two levels

  float mix_floats(const float* values) const;
  float mix_fractions(const float* values) const;

  const ir::Texture& texture_;
  unsigned count_ = 0;
  int weights_[kMaxTexels];
  float values_[4][kMaxTexels];
};

}  // namespace softwarp::exec
