// Texels, between their formats in memory and the four words that instructions see.
#pragma once

#include <array>
#include <cstdint>

#include "exec/routine.hpp"
#include "ir/texture.hpp"

namespace softwarp::exec {

using Texel = std::array<uint32_t, 4>;

inline const ir::Texture& texture_at(uint64_t handle) { return *reinterpret_cast<const ir::Texture*>(handle); }

// Whether the words are floats, which alone can be filtered.
inline bool reads_floats(const ir::Texture& texture) {
  return texture.kind == ir::ChannelKind::Float || (texture.reads_normalized && texture.channel_bytes < 4);
}

// The place must be inside the level.
Texel read_texel(const ir::Texture& texture, const ir::TextureLevel& level, uint32_t x, uint32_t y, uint32_t z);

}  // namespace softwarp::exec
