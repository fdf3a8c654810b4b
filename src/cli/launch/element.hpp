#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace softwarp::cli {

// The type of a scalar, or of a buffer's elements. A value is passed around as its bits.
struct Element {
  enum class Kind : uint8_t { Unsigned, Signed, Float, BrainFloat };
  std::string_view name;  // as PTX spells it
  std::string_view npy;   // as NumPy does, without the byte order
  uint32_t bytes = 0;
  Kind kind = Kind::Unsigned;

  bool is_float() const { return kind == Kind::Float || kind == Kind::BrainFloat; }

  uint64_t load(std::string_view data, size_t index) const;
  // The nearest float, or the integer's low bits.
  uint64_t encode(double value) const;
  double decode(uint64_t bits) const;
  // Throws InvalidInput unless the text is a number that this type can hold.
  uint64_t parse(std::string_view text) const;
  std::string format(uint64_t bits) const;
  // How many steps between neighbouring values lie between two: ulps, for floats. Zeros are equal, and so are NaNs,
  // which are kFarApart from any number.
  uint64_t distance(uint64_t a, uint64_t b) const;
  static constexpr uint64_t kFarApart = UINT64_MAX;
};

// Null if there is none. i32 is another name for s32, and so on.
const Element* find_element(std::string_view name);
const Element* find_npy_element(std::string_view npy);
// Throws InvalidInput, with the choices, if there is none.
const Element& element_named(std::string_view name);

}  // namespace softwarp::cli
