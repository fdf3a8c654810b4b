// Sampling: from coordinates to texels and their weights.
#include <algorithm>
#include <cmath>
#include <optional>

#include "exec/routines/texel.hpp"
#include "ir/texture_access.hpp"

namespace softwarp::exec {
namespace {

using ir::AddressMode;
using ir::LevelMode;
using ir::Texture;
using ir::TextureLevel;

constexpr int kWeightBits = 8;
constexpr int kOne = 1 << kWeightBits;

// One lane's operands.
struct Request {
  ir::TextureFetch fetch;
  const Texture* texture = nullptr;
  const Texture* sampler = nullptr;
  uint32_t layer = 0;
  uint32_t coordinates[3] = {};
  uint32_t level = 0;
  uint32_t gradients[2][3] = {};
  uint32_t offsets[3] = {};

  Request(const RoutineCall& call, unsigned lane) : fetch(ir::TextureFetch::of(call.variant)) {
    const Lanes* next = call.args;
    const auto take = [&](uint32_t* words, unsigned count) {
      std::generate_n(words, count, [&] { return next++->b32[lane]; });
    };
    texture = &texture_at(next++->b64[lane]);
    sampler = fetch.has_sampler ? &texture_at(next++->b64[lane]) : texture;
    take(&layer, fetch.has_layer);
    take(coordinates, fetch.axes);
    take(&level, fetch.level_mode == LevelMode::Explicit);
    for (auto& gradient : gradients) take(gradient, fetch.level_mode == LevelMode::Gradient ? fetch.axes : 0);
    take(offsets, fetch.has_offsets ? fetch.axes : 0);
  }

  int offset(unsigned axis) const { return int32_t(offsets[axis] << 28) >> 28; }
};

float as_float(uint32_t word) { return std::bit_cast<float>(word); }

uint32_t extent(const TextureLevel& level, unsigned axis) {
  return axis == 0 ? level.width : axis == 1 ? level.height : level.depth;
}

Texel fetch_exactly(const Request& request) {
  const Texture& texture = *request.texture;
  if (request.level >= texture.level_count) return {};
  const TextureLevel& level = texture.levels[request.level];
  uint32_t at[3] = {0, 0, request.layer};
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (axis < request.fetch.axes) at[axis] = request.coordinates[axis] + request.offset(axis);
    if (at[axis] >= extent(level, axis)) return {};
  }
  return read_texel(texture, level, at[0], at[1], at[2]);
}

// Nothing for the border.
std::optional<uint32_t> address(AddressMode mode, int64_t index, int64_t size) {
  if (index >= 0 && index < size) return index;
  if (mode == AddressMode::Border) return std::nullopt;
  if (mode == AddressMode::Clamp) return std::clamp<int64_t>(index, 0, size - 1);
  const int64_t phase = (index % (2 * size) + 2 * size) % (2 * size);
  return mode == AddressMode::Wrap ? phase % size : std::min(phase, 2 * size - 1 - phase);
}

class Sampler {
 public:
  explicit Sampler(const Request& request) : request_(request), texture_(*request.texture), mode_(*request.sampler) {
    axes_ = request.fetch.axes;
    std::transform(request.coordinates, request.coordinates + 3, point_, as_float);
    slice_ = std::min(request.layer, texture_.levels[0].depth - 1);
  }

  Texel sample() const {
    const TextureLevel& level = texture_.levels[0];
    const bool filters = mode_.filters_texels && reads_floats(texture_);
    int64_t first[3] = {};
    int fractions[3] = {};
    for (unsigned axis = 0; axis < axes_; ++axis) {
      const double scaled = double(point_[axis]) * (texture_.normalized_coordinates ? extent(level, axis) : 1);
      const auto fixed =
          int64_t(std::floor(std::clamp(scaled, -0x1p40, 0x1p40) * kOne + (filters ? 0.5 - kOne / 2 : 0)));
      first[axis] = (fixed >> kWeightBits) + request_.offset(axis);
      fractions[axis] = int(fixed & (kOne - 1));
    }
    if (!filters) return texel(level, first, 0);
    double sums[4] = {};
    for (unsigned corner = 0; corner < 1U << axes_; ++corner) {
      double weight = 1;
      for (unsigned axis = 0; axis < axes_; ++axis) {
        weight *= double(corner >> axis & 1 ? fractions[axis] : kOne - fractions[axis]) / kOne;
      }
      const Texel value = texel(level, first, corner);
      for (unsigned channel = 0; channel < 4 && weight != 0; ++channel)
        sums[channel] += weight * as_float(value[channel]);
    }
    Texel result;
    for (unsigned channel = 0; channel < 4; ++channel) result[channel] = std::bit_cast<uint32_t>(float(sums[channel]));
    return result;
  }

 private:
  Texel texel(const TextureLevel& level, const int64_t* first, unsigned corner) const {
    uint32_t at[3] = {0, 0, slice_};
    for (unsigned axis = 0; axis < axes_; ++axis) {
      const auto index = address(mode_.address_modes[axis], first[axis] + (corner >> axis & 1), extent(level, axis));
      if (!index) return std::to_array(mode_.border);
      at[axis] = *index;
    }
    return read_texel(texture_, level, at[0], at[1], at[2]);
  }

  const Request& request_;
  const Texture& texture_;
  const Texture& mode_;
  unsigned axes_;
  float point_[3];
  uint32_t slice_;
};

}  // namespace

void fetch_texture(const RoutineCall& call) {
  for (const unsigned lane : LanesOf(call.mask)) {
    const Request request(call, lane);
    if (request.texture->levels[0].width == 0) continue;
    const Texel texel = request.fetch.is_integral ? fetch_exactly(request) : Sampler(request).sample();
    for (unsigned channel = 0; channel < 4; ++channel) call.results[channel].b32[lane] = texel[channel];
  }
}

}  // namespace softwarp::exec
