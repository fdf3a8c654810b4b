#include "exec/routines/texel.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "ir/texture_access.hpp"
#include "support/small_float.hpp"

namespace softwarp::exec {
namespace {

using ir::ChannelKind;
using ir::Texture;
using ir::TextureQuery;

int64_t largest_integer(const Texture& texture) {
  return (int64_t{1} << (8 * texture.channel_bytes - (texture.kind == ChannelKind::Signed))) - 1;
}

float from_srgb(float value) { return value <= 0.04045F ? value / 12.92F : std::pow((value + 0.055F) / 1.055F, 2.4F); }

uint32_t decode(const Texture& texture, unsigned channel, uint32_t bits) {
  if (texture.channel_bytes == 4) return bits;
  if (texture.kind == ChannelKind::Float) return std::bit_cast<uint32_t>(kHalf.decode(bits));
  const unsigned spare = 32 - 8 * texture.channel_bytes;
  const int32_t number = texture.kind == ChannelKind::Signed ? int32_t(bits << spare) >> spare : int32_t(bits);
  if (!texture.reads_normalized) return number;
  const float value = std::max(float(number) / float(largest_integer(texture)), -1.0F);
  return std::bit_cast<uint32_t>(texture.is_srgb && channel < 3 ? from_srgb(value) : value);
}

uint32_t encode(const Texture& surface, uint32_t word) {
  if (surface.channel_bytes == 4) return word;
  if (surface.kind == ChannelKind::Float) return kHalf.encode(std::bit_cast<float>(word));
  const int64_t largest = largest_integer(surface);
  if (surface.kind == ChannelKind::Unsigned) return std::min<int64_t>(word, largest);
  return std::clamp<int64_t>(int32_t(word), -largest - 1, largest);
}

uint32_t query(const Texture& texture, TextureQuery what, uint32_t level_index) {
  const ir::TextureLevel& level = texture.levels[std::min(level_index, texture.level_count - 1)];
  switch (what) {
    case TextureQuery::Width: return level.width;
    case TextureQuery::Height: return level.height;
    case TextureQuery::Depth: return level.depth;
    case TextureQuery::NormalizedCoordinates: return texture.normalized_coordinates;
    case TextureQuery::Layers: return texture.is_layered ? level.depth / (texture.is_cubemap ? 6 : 1) : 0;
    case TextureQuery::Levels: return texture.level_count;
    case TextureQuery::FilterMode: return texture.filters_texels;
    default: return 0;
  }
}

}  // namespace

Texel read_texel(const Texture& texture, const ir::TextureLevel& level, uint32_t x, uint32_t y, uint32_t z) {
  const auto* from = reinterpret_cast<const std::byte*>(level.address + z * level.slice_pitch + y * level.row_pitch) +
                     uint64_t{x} * texture.channels * texture.channel_bytes;
  Texel texel{};
  for (unsigned channel = 0; channel < texture.channels; ++channel, from += texture.channel_bytes) {
    uint32_t bits = 0;
    std::memcpy(&bits, from, texture.channel_bytes);
    texel[channel] = decode(texture, channel, bits);
  }
  return texel;
}

// The operands are the surface, the texel's address and four words.
void store_texel(const RoutineCall& call) {
  for (const unsigned lane : LanesOf(call.mask)) {
    const Texture& surface = texture_at(call.args[0].b64[lane]);
    auto* to = reinterpret_cast<std::byte*>(call.args[1].b64[lane]);
    for (unsigned channel = 0; channel < surface.channels; ++channel, to += surface.channel_bytes) {
      const uint32_t bits = encode(surface, call.args[2 + channel].b32[lane]);
      std::memcpy(to, &bits, surface.channel_bytes);
    }
  }
}

void query_texture(const RoutineCall& call) {
  for (const unsigned lane : LanesOf(call.mask)) {
    call.results[0].b32[lane] =
        query(texture_at(call.args[0].b64[lane]), TextureQuery(call.variant), call.args[1].b32[lane]);
  }
}

}  // namespace softwarp::exec
