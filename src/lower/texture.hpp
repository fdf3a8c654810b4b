// What textures and surfaces share.
#pragma once

#include <cstddef>

#include "ir/texture.hpp"
#include "lower/context.hpp"

namespace softwarp::lower {

// An operand [texture, {...}], taken apart as the instruction's geometry says.
struct Coordinates {
  std::optional<Value> layer;
  std::vector<Value> axes;
};
Coordinates coordinates(Context& c, size_t index);

// Reads fields of the ir::Texture behind a handle. Those of the null handle are zero.
class Descriptor {
 public:
  Descriptor(Context& c, Value handle) : c_(c), handle_(handle) {}

  // Zero-extended to 32 bits at least.
  template <typename T>
  Value field(T ir::Texture::* member) const {
    return load(&(kLayout.*member), sizeof(T));
  }
  // Of the first level.
  template <typename T>
  Value field(T ir::TextureLevel::* member) const {
    return load(&(kLayout.levels[0].*member), sizeof(T));
  }
  Value has_kind(ir::ChannelKind kind) const { return c_.eq(field(&ir::Texture::kind), uint64_t(kind)); }

 private:
  static constexpr ir::Texture kLayout{};
  Value load(const void* in_layout, uint8_t bytes) const;

  Context& c_;
  Value handle_;
};

}  // namespace softwarp::lower
