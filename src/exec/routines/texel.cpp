#include "exec/routines/texel.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "exec/routines/cubemap.hpp"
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

float flush(float value) { return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value; }

float from_srgb(float value) { return value <= 0.04045F ? value / 12.92F : std::pow((value + 0.055F) / 1.055F, 2.4F); }

float to_srgb(float value) {
  return value <= 0.0031308F ? value * 12.92F : 1.055F * std::pow(value, 1 / 2.4F) - 0.055F;
}

// The last of two or four channels is alpha, which is always linear.
bool is_srgb(const Texture& texture, unsigned channel) {
  return texture.is_srgb && texture.kind == ChannelKind::Unsigned && texture.channel_bytes == 1 &&
         (channel == 0 || channel + 1 < texture.channels);
}

uint32_t decode(const Texture& texture, unsigned channel, uint32_t bits) {
  if (texture.channel_bytes == 4) return bits;
  if (texture.kind == ChannelKind::Float) return std::bit_cast<uint32_t>(kHalf.decode(bits));
  const unsigned spare = 32 - 8 * texture.channel_bytes;
  const int32_t number =
      texture.kind == ChannelKind::Signed ? int32_t(bits << spare) >> spare : int32_t(bits << spare >> spare);
  if (!texture.reads_normalized) return number;
  const float value = float(number) / float(largest_integer(texture));
  return std::bit_cast<uint32_t>(is_srgb(texture, channel) ? from_srgb(value) : value);
}

uint32_t encode(const Texture& surface, uint32_t word) {
  if (surface.channel_bytes == 4) return word;
  if (surface.kind == ChannelKind::Float) return kHalf.encode(std::bit_cast<float>(word), Rounding::Zero);
  const int64_t largest = largest_integer(surface);
  if (surface.kind == ChannelKind::Unsigned) return std::min<int64_t>(word, largest);
  return std::clamp<int64_t>(int32_t(word), -largest - 1, largest);
}

uint32_t address_mode_number(ir::AddressMode mode) {
  switch (mode) {
    case ir::AddressMode::Wrap: return 0;
    case ir::AddressMode::Mirror: return 1;
    case ir::AddressMode::Clamp: return 3;
    default: return 4;
  }
}

// The number of layers stands in for the first size that an image lacks.
uint32_t query(const Texture& texture, TextureQuery what, uint32_t level_index) {
  if (level_index >= texture.level_count) return 0;
  const ir::TextureLevel& level = texture.levels[level_index];
  const uint32_t layers = texture.is_layered ? level.depth / (texture.is_cubemap ? kCubeFaces : 1) : 0;
  const bool is_row = texture.dimensions == 1;
  switch (what) {
    case TextureQuery::Width: return level.width;
    case TextureQuery::Height: return is_row ? std::max<uint32_t>(layers, !texture.is_linear_memory) : level.height;
    case TextureQuery::SurfaceHeight: return is_row ? layers : level.height;
    case TextureQuery::Depth: return is_row ? 0 : texture.dimensions == 2 || texture.is_cubemap ? layers : level.depth;
    case TextureQuery::NormalizedCoordinates: return texture.normalized_coordinates;
    case TextureQuery::Layers: return layers;
    case TextureQuery::Levels: return texture.level_count > 1 ? texture.level_count : 0;
    case TextureQuery::FilterMode: return texture.filters_texels;
    case TextureQuery::AddressModeX: return address_mode_number(texture.address_modes[0]);
    case TextureQuery::AddressModeY: return address_mode_number(texture.address_modes[1]);
    case TextureQuery::AddressModeZ: return address_mode_number(texture.address_modes[2]);
    case TextureQuery::MemoryLayout: return texture.is_linear_memory;
    case TextureQuery::Samples:
    case TextureQuery::ForcesUnnormalized: break;  // CUDA can set neither
  }
  return 0;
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

const Texture& texture_at(uint64_t handle) {
  static constexpr Texture kEmpty{};
  return handle == 0 ? kEmpty : *reinterpret_cast<const Texture*>(handle);
}

Texel finish_texel(const Texture& texture, Texel texel) {
  if (texture.kind != ChannelKind::Signed || !reads_floats(texture)) return texel;
  for (uint32_t& word : texel) word = std::bit_cast<uint32_t>(std::max(std::bit_cast<float>(word), -1.0F));
  return texel;
}

Texel border_texel(const Texture& texture, const uint32_t* colour) {
  Texel texel{};
  for (unsigned channel = 0; channel < texture.channels; ++channel) {
    uint32_t bits = colour[channel];
    const auto value = std::bit_cast<float>(bits);
    if (texture.kind == ChannelKind::Float) {
      if (texture.channel_bytes == 2) bits = kHalf.encode(value, Rounding::Zero);
    } else if (reads_floats(texture)) {
      const float least = texture.kind == ChannelKind::Signed ? -1 : 0;
      const float bounded = std::clamp(value, least, 1.0F);
      bits = std::lrint((is_srgb(texture, channel) ? to_srgb(bounded) : bounded) * float(largest_integer(texture)));
    }
    texel[channel] = decode(texture, channel, bits);
  }
  return texel;
}

void Blend::add(const Texel& texel, int weight) {
  for (unsigned channel = 0; channel < texel.size(); ++channel) {
    values_[channel][count_] = std::bit_cast<float>(texel[channel]);
  }
  weights_[count_++] = weight;
}

Texel Blend::result() const {
  Texel texel{};
  for (unsigned channel = 0; channel < texture_.channels; ++channel) {
    const float* values = values_[channel];
    texel[channel] =
        std::bit_cast<uint32_t>(texture_.kind == ChannelKind::Float ? mix_floats(values) : mix_fractions(values));
  }
  return texel;
}

// Each value is cut four bits below the last of the largest. The sum is rounded to the format, with ties going outward.
float Blend::mix_floats(const float* values) const {
  const SmallFloat& format = texture_.channel_bytes == 2 ? kHalf : kBinary32;
  float largest = 0;
  for (unsigned index = 0; index < count_; ++index) largest = std::max(largest, std::abs(values[index]));
  const double unit = std::isnormal(largest) ? std::ldexp(1.0, std::ilogb(largest) - int(format.fraction_bits) - 4) : 1;
  double sum = -0.0;
  for (unsigned index = 0; index < count_; ++index) sum += std::trunc(flush(values[index]) / unit) * weights_[index];
  sum *= unit / kWholeWeight * (1 + 0x1p-45);
  return flush(format.decode(format.encode(sum)));
}

// Normalised integers are widened to 16 bits, and stay so.
float Blend::mix_fractions(const float* values) const {
  const float scale = texture_.kind == ChannelKind::Signed ? INT16_MAX : UINT16_MAX;
  long sum = kWholeWeight / 2;
  for (unsigned index = 0; index < count_; ++index) sum += std::lrint(values[index] * scale) * weights_[index];
  return float(sum >> kWeightBits) / scale;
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
