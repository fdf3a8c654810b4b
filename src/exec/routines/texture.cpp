// Sampling: from coordinates to texels and their weights. The precisions and roundings are those measured on an H100.
#include <algorithm>
#include <cmath>
#include <optional>

#include "exec/routines/cubemap.hpp"
#include "exec/routines/texel.hpp"
#include "ir/texture_access.hpp"
#include "support/host/processor.hpp"

namespace softwarp::exec {
namespace {

using ir::AddressMode;
using ir::LevelMode;
using ir::Texture;
using ir::TextureLevel;

using Index = std::array<int64_t, 3>;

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

// NaNs and subnormals count as zero.
double as_number(uint32_t word) {
  const auto value = std::bit_cast<float>(word);
  return std::isnormal(value) || std::isinf(value) ? std::clamp<double>(value, -0x1p40, 0x1p40) : 0;
}

Vector as_vector(const uint32_t* words) { return {as_number(words[0]), as_number(words[1]), as_number(words[2])}; }

uint32_t extent(const TextureLevel& level, unsigned axis) {
  return axis == 0 ? level.width : axis == 1 ? level.height : level.depth;
}

// Outside the image lie zeros, but with an explicit level the coordinates are clamped.
Texel fetch_exactly(const Request& request) {
  const Texture& texture = *request.texture;
  const uint32_t level_index = texture.is_linear_memory ? 0 : request.level;
  if (level_index >= texture.level_count) return {};
  const TextureLevel& level = texture.levels[level_index];
  uint32_t at[3] = {0, 0, request.layer};
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (axis < request.fetch.axes) {
      at[axis] = request.coordinates[axis] + (texture.is_linear_memory ? 0 : request.offset(axis));
    }
    const uint32_t size = extent(level, axis);
    if (request.fetch.level_mode == LevelMode::Explicit) at[axis] = std::clamp<int64_t>(int32_t(at[axis]), 0, size - 1);
    if (at[axis] >= size) return {};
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

// The hardware's estimate.
double length(Vector vector) {
  for (double& part : vector) part = std::abs(part);
  std::sort(vector.begin(), vector.end());
  return vector[2] + vector[1] * 11 / 32 + vector[0] / 4;
}

int64_t to_fixed(double value) { return int64_t(std::floor(value * kWholeWeight)); }

// A fetch at floating-point coordinates.
class Sampler {
 public:
  explicit Sampler(const Request& request)
      : request_(request),
        texture_(*request.texture),
        mode_(*request.sampler),
        is_cube_(request.fetch.is_cube && texture_.is_cubemap),
        is_normalized_(is_cube_ || texture_.normalized_coordinates || texture_.level_count > 1),
        axes_(is_cube_ ? 2 : std::max<unsigned>(request.fetch.axes, request.fetch.has_layer ? 1 : 2)),
        point_(as_vector(request.coordinates)) {
    const uint32_t faces = is_cube_ ? kCubeFaces : 1;
    slice_ = std::min(request.layer, texture_.levels[0].depth / faces - 1) * faces;
    if (is_cube_) {
      const FacePoint on_face = project(point_);
      face_ = on_face.face;
      point_ = {on_face.u, on_face.v};
    }
  }

  Texel sample() const {
    const int64_t detail = level_of_detail();
    const bool mixes_levels = mode_.filters_levels && reads_floats(texture_);
    const bool mixes_texels = mode_.filters_texels && reads_floats(texture_);
    const TextureLevel* level = &texture_.levels[(detail + (mixes_levels ? 0 : kWholeWeight / 2)) >> kWeightBits];
    const int coarser = mixes_levels ? int(detail % kWholeWeight) : 0;
    if (!mixes_texels && !mixes_levels) return texel(*level, footprint(*level, false), 0);

    Blend blend(texture_);
    gather(blend, level[0], mixes_texels, kWholeWeight - coarser);
    if (coarser != 0) gather(blend, level[1], mixes_texels, coarser);
    return blend.result();
  }

  // Counter-clockwise from the corner with the lesser x and the greater y.
  Texel four_texels() const {
    const TextureLevel& level = texture_.levels[0];
    const Footprint around = footprint(level, true);
    Texel result;
    unsigned next = 0;
    for (const unsigned corner : {2, 3, 1, 0}) {
      result[next++] = texel(level, around, corner)[request_.fetch.channel];
    }
    return result;
  }

 private:
  // Along each axis, a texel and the weight of the one after it.
  struct Footprint {
    Index first{};
    int weights[3] = {};
  };

  bool is_seamless() const { return is_cube_ && mode_.seamless_cubemap; }

  AddressMode address_mode(unsigned axis) const {
    const AddressMode mode = mode_.address_modes[axis];
    return is_normalized_ || mode == AddressMode::Border ? mode : AddressMode::Clamp;
  }

  // In fixed point.
  int64_t level_of_detail() const {
    if (texture_.level_count == 1) return 0;
    const bool has_gradients = request_.fetch.level_mode == LevelMode::Gradient;
    const double asked = has_gradients ? std::max(std::log2(reach()), -0x1p10) : as_number(request_.level);
    const int64_t biased = to_fixed(asked) + to_fixed(mode_.level_bias);
    const int64_t bounded = std::max(std::min(biased, to_fixed(mode_.max_level)), to_fixed(mode_.min_level));
    return std::clamp(bounded, int64_t{0}, to_fixed(texture_.level_count - 1));
  }

  // How many of the finest texels the gradients span: along the longer one, or along a diagonal between them.
  double reach() const {
    Vector steps[2];
    bool leaves_face = false;
    for (unsigned by = 0; by < 2; ++by) {
      steps[by] = as_vector(request_.gradients[by]);
      if (is_cube_) {
        const Vector from = as_vector(request_.coordinates);
        const Vector to = moved(from, steps[by], 1);
        leaves_face |= project(to).face != face_;
        steps[by] = step_on_cube(from, to);
      }
      for (unsigned axis = 0; axis < 3; ++axis) steps[by][axis] *= extent(texture_.levels[0], is_cube_ ? 0 : axis);
    }
    const auto& [x, y] = steps;
    const double diagonal = leaves_face ? 0 : std::max(length(moved(x, y, 1)), length(moved(x, y, -1)));
    return std::max({length(x), length(y), diagonal * 11 / 16});
  }

  Footprint footprint(const TextureLevel& level, bool filters) const {
    const uint32_t longest = std::max(level.width, level.height);
    const double grain = longest <= 8192 ? 0x1p21 : longest <= 65536 ? 0x1p22 : 0x1p23;
    Footprint found;
    for (unsigned axis = 0; axis < axes_; ++axis) {
      double position = point_[axis];
      const uint32_t size = extent(level, axis);
      if (is_normalized_) {
        // Mirroring repeats after 2, and far points must stay outside.
        if (std::abs(position) > 4) position = std::fmod(position, 2) + std::copysign(2, position);
        position = std::floor(position * grain) / grain * size;
      }
      const int64_t fixed = to_fixed(filters ? position - 0.5 + 0.5 / kWholeWeight : position);
      found.first[axis] = (fixed >> kWeightBits) + request_.offset(axis);
      const bool is_clamped = address_mode(axis) == AddressMode::Clamp && !is_seamless() &&
                              (found.first[axis] < 0 || found.first[axis] >= size - 1);
      found.weights[axis] = filters && !is_clamped ? int(fixed & (kWholeWeight - 1)) : 0;
    }
    return found;
  }

  // Shares a weight among the footprint's corners: along z, then x, then y, rounding each time.
  void gather(Blend& blend, const TextureLevel& level, bool filters, int weight) const {
    const Footprint around = footprint(level, filters);
    const auto split = [&](int whole, unsigned axis, bool ties_up) {
      const int upper = (whole * around.weights[axis] + kWholeWeight / 2 - !ties_up) >> kWeightBits;
      return std::array{whole - upper, upper};
    };
    for (unsigned corner = 0; corner < 1U << axes_; ++corner) {
      const unsigned x = corner & 1;
      const int share = split(split(split(weight, 2, false)[corner >> 2], 0, true)[x], 1, x == 1)[corner >> 1 & 1];
      if (share != 0) blend.add(texel(level, around, corner), share);
    }
  }

  // Each bit of the corner moves one texel along an axis.
  Texel texel(const TextureLevel& level, const Footprint& around, unsigned corner) const {
    Index index = around.first;
    for (unsigned axis = 0; axis < axes_; ++axis) index[axis] += corner >> axis & 1;
    if (is_seamless()) return seamless_texel(level, index[0], index[1]);

    uint32_t at[3] = {0, 0, slice_ + face_};
    for (unsigned axis = 0; axis < axes_; ++axis) {
      const std::optional<uint32_t> inside = address(address_mode(axis), index[axis], extent(level, axis));
      if (!inside) return border_texel(texture_, mode_.border);
      at[axis] = *inside;
    }
    return read_texel(texture_, level, at[0], at[1], at[2]);
  }

  // Past an edge lies the next face. Past a corner lies nothing, so the three texels that meet there stand in.
  Texel seamless_texel(const TextureLevel& level, int64_t x, int64_t y) const {
    const int64_t size = level.width;
    const auto read = [&](int64_t column, int64_t row) {
      const auto centre = [&](int64_t index) { return (double(index) + 0.5) / double(size); };
      const FacePoint point = project(direction({face_, centre(column), centre(row)}));
      return read_texel(texture_, level, uint32_t(point.u * double(size)), uint32_t(point.v * double(size)),
                        slice_ + point.face);
    };
    const int64_t inner_x = std::clamp<int64_t>(x, 0, size - 1);
    const int64_t inner_y = std::clamp<int64_t>(y, 0, size - 1);
    if (x == inner_x || y == inner_y || !reads_floats(texture_)) return read(x, x == inner_x ? y : inner_y);
    Blend blend(texture_);
    blend.add(read(x, inner_y), kWholeWeight / 3);
    blend.add(read(inner_x, y), kWholeWeight / 3);
    blend.add(read(inner_x, inner_y), kWholeWeight - kWholeWeight / 3 * 2);
    return blend.result();
  }

  const Request& request_;
  const Texture& texture_;
  const Texture& mode_;
  bool is_cube_;
  bool is_normalized_;
  unsigned axes_;  // a row without layers is sampled as an image, at y = 0
  Vector point_;
  uint32_t slice_ = 0;
  unsigned face_ = 0;
};

Texel fetch(const Request& request) {
  // Linear memory answers tex.1d at whole numbers alone, which nothing else answers.
  const bool is_by_index = request.fetch.is_integral && request.fetch.axes == 1 && !request.fetch.has_layer;
  if (request.texture->levels[0].width == 0 || request.texture->is_linear_memory != is_by_index) return {};
  // With gradients, a GPU takes the bits of integer coordinates for floats.
  if (request.fetch.is_integral && request.fetch.level_mode != LevelMode::Gradient) return fetch_exactly(request);
  return request.fetch.gathers ? Sampler(request).four_texels() : Sampler(request).sample();
}

void fetch_lanes(const RoutineCall& call) {
  for (const unsigned lane : LanesOf(call.mask)) {
    const Request request(call, lane);
    const Texel texel = finish_texel(*request.texture, fetch(request));
    for (unsigned channel = 0; channel < texel.size(); ++channel) call.results[channel].b32[lane] = texel[channel];
  }
}

}  // namespace

void fetch_texture(const RoutineCall& call) { host::vectorized<fetch_lanes>()(call); }

}  // namespace softwarp::exec
