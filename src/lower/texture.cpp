// tex, tld4, txq, suq and istypep.
#include "lower/texture.hpp"

#include "ir/routines.hpp"
#include "ir/texture_access.hpp"

namespace softwarp::lower {
namespace {

using ir::LevelMode;
using ir::RoutineId;
using ir::Texture;
using ir::TextureLevel;
using ir::TextureQuery;

constexpr Type kTexel[] = {Type::B32, Type::B32, Type::B32, Type::B32};

bool is_cube(const Context& c) { return c.has("cube") || c.has("acube"); }
bool is_multisampled(const Context& c) { return c.has("2dms") || c.has("a2dms"); }

// One value for each axis. PTX has no vectors of three.
void append_axes(Context& c, size_t index, unsigned axes, std::vector<Value>& args) {
  const unsigned length = std::bit_ceil(axes);
  if (c.length(index) != length) c.invalid(index, fmt::format("the geometry calls for a vector of {}", length));
  const std::vector<Value> values = c.sources(index);
  args.insert(args.end(), values.begin(), values.begin() + axes);
}

// Old kernels read all their data this way, so a warp that wants only plain words takes an ordinary load.
std::vector<Value> fetch_by_index(Context& c, Value handle, Value index, ir::TextureFetch fetch) {
  ir::Function& function = c.function();
  const auto keep = [&](Value value) {
    const ir::Variable variable = function.new_variable(c.type(value));
    c.write(variable, value);
    return variable;
  };
  const Descriptor texture(c, handle);
  const Value is_plain = c.ne(texture.field(&Texture::is_plain_words), 0);
  const Value words = c.select(is_plain, texture.field(&TextureLevel::width), c.u32(0));
  const ir::Variable kept_start = keep(texture.field(&TextureLevel::address));
  const ir::Variable kept_handle = keep(handle);
  const ir::Variable kept_index = keep(index);
  const ir::Variable channels[] = {keep(c.u32(0)), keep(c.u32(0)), keep(c.u32(0)), keep(c.u32(0))};
  const ir::BlockId plain = function.new_block();
  const ir::BlockId general = function.new_block();
  const ir::BlockId after = function.new_block();
  c.branch(c.eq(c.op(Op::Vote, {c.bit_and(c.guard(), c.le_u(words, index))}), 0), plain, general);

  c.move_to(plain);
  const Value address = c.add(c.read(kept_start), c.shl(c.resize(c.read(kept_index), Type::B64), 2));
  c.write(channels[0], c.load(Type::B32, c.guard(), address, {.space = ir::Space::Global, .bytes = 4}));
  c.jump(after);

  c.move_to(general);
  std::vector<Value> texel =
      c.routine(RoutineId::FetchTexture, kTexel, {c.read(kept_handle), c.read(kept_index)}, fetch.variant());
  for (size_t i = 0; i < texel.size(); ++i) c.write(channels[i], texel[i]);
  c.jump(after);

  c.move_to(after);
  for (size_t i = 0; i < texel.size(); ++i) texel[i] = c.read(channels[i]);
  return texel;
}

std::vector<Value> as_halves(Context& c, std::vector<Value> texel) {
  for (Value& channel : texel) channel = c.op(Op::FToHalf, {channel}, ir::FloatMode{});
  if (c.ptx_type() == ptx::Type::F16) return texel;
  const auto pair = [&](Value low, Value high) {
    return c.bit_or(c.resize(low, Type::B32), c.shl(c.resize(high, Type::B32), 16));
  };
  return {pair(texel[0], texel[1]), pair(texel[2], texel[3])};
}

}  // namespace

Coordinates coordinates(Context& c, size_t index) {
  const bool has_layer = c.has("a1d") || c.has("a2d") || c.has("acube") || c.has("a2dms");
  const unsigned axes = c.has("1d") || c.has("a1d") ? 1 : c.has("3d") || is_cube(c) ? 3 : 2;
  // CUDA makes no texture with more than one sample.
  const unsigned first = has_layer + is_multisampled(c);
  const std::vector<Value> all = c.sources(index);
  if (all.size() < first + axes || (all.size() > 2 && all.size() != 4)) {
    c.invalid(index, fmt::format("the geometry calls for a vector of {}", std::bit_ceil(first + axes)));
  }
  return {has_layer ? std::optional(all[0]) : std::nullopt, {all.begin() + first, all.begin() + first + axes}};
}

Value Descriptor::load(const void* in_layout, uint8_t bytes) const {
  const auto offset = static_cast<const std::byte*>(in_layout) - reinterpret_cast<const std::byte*>(&kLayout);
  return c_.load(bytes == 8 ? Type::B64 : Type::B32, c_.bit_and(c_.guard(), c_.ne(handle_, 0)), c_.add(handle_, offset),
                 {.space = ir::Space::Global, .bytes = bytes, .invariant = true, .internal = true});
}

void lower_tex(Context& c) {
  ir::TextureFetch fetch{
      .is_cube = is_cube(c),
      .is_integral = c.ptx_type(1) == ptx::Type::S32,
      .gathers = c.opcode() == "tld4",
      .channel = c.choose<uint8_t>({{"g", 1}, {"b", 2}, {"a", 3}}, 0),
      .level_mode =
          c.choose<LevelMode>({{"level", LevelMode::Explicit}, {"grad", LevelMode::Gradient}}, LevelMode::Base),
  };
  if (fetch.is_cube && fetch.is_integral) c.invalid("a cubemap takes .f32 coordinates");
  if (is_multisampled(c) && !fetch.is_integral) c.invalid("a multi-sample texture takes .s32 coordinates");

  std::vector<Value> args{c.texture(1)};
  const std::optional<Value> sampler = c.sampler(1);
  const Coordinates at = coordinates(c, 1);
  fetch.has_sampler = sampler.has_value();
  fetch.has_layer = at.layer.has_value();
  fetch.axes = at.axes.size();
  if (sampler) args.push_back(*sampler);
  if (at.layer) args.push_back(*at.layer);
  args.insert(args.end(), at.axes.begin(), at.axes.end());

  size_t next = 2;
  if (fetch.level_mode == LevelMode::Explicit) args.push_back(c.source(next++));
  while (fetch.level_mode == LevelMode::Gradient && next < 4) append_axes(c, next++, fetch.axes, args);
  fetch.has_offsets = next < c.operand_count() && c.operand_type(next) == ptx::Type::S32;
  if (fetch.has_offsets) {
    if (fetch.is_cube) c.invalid(next, "a cubemap takes no offset");
    append_axes(c, next++, fetch.axes, args);
  }
  // CUDA makes no texture that compares depths, and a GPU then passes over that operand.
  if (next < c.operand_count() && (fetch.is_integral || c.has("3d"))) {
    c.invalid(next, "no depth is compared in .3d or at .s32 coordinates");
  }

  const std::vector<Value> texel = fetch.is_integral && args.size() == 2
                                       ? fetch_by_index(c, args[0], args[1], fetch)
                                       : c.routine(RoutineId::FetchTexture, kTexel, std::move(args), fetch.variant());
  c.set(0, c.has("f16") || c.has("f16x2") ? as_halves(c, texel) : texel);
  c.set_second(0, c.boolean(true));  // all memory is resident
}

void lower_texture_query(Context& c) {
  const auto height = c.opcode() == "suq" ? TextureQuery::SurfaceHeight : TextureQuery::Height;
  const auto query = c.choose<TextureQuery>({{"height", height},
                                             {"depth", TextureQuery::Depth},
                                             {"normalized_coords", TextureQuery::NormalizedCoordinates},
                                             {"array_size", TextureQuery::Layers},
                                             {"num_mipmap_levels", TextureQuery::Levels},
                                             {"num_samples", TextureQuery::Samples},
                                             {"force_unnormalized_coords", TextureQuery::ForcesUnnormalized},
                                             {"filter_mode", TextureQuery::FilterMode},
                                             {"addr_mode_0", TextureQuery::AddressModeX},
                                             {"addr_mode_1", TextureQuery::AddressModeY},
                                             {"addr_mode_2", TextureQuery::AddressModeZ},
                                             {"memory_layout", TextureQuery::MemoryLayout}},
                                            TextureQuery::Width);
  const Value handle = c.texture(1);
  const Value level = c.has("level") ? c.source(2) : c.u32(0);
  c.set(0, c.routine(RoutineId::QueryTexture, Type::B32, {handle, level}, uint32_t(query)));
}

void lower_istypep(Context& c) {
  const auto role = c.choose<ir::TextureRole>(
      {{"surfref", ir::TextureRole::Surface}, {"samplerref", ir::TextureRole::Sampler}}, ir::TextureRole::Texture);
  c.set(0, c.eq(Descriptor(c, c.source(1)).field(&Texture::role), uint64_t(role)));
}

}  // namespace softwarp::lower
