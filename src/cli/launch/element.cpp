#include "cli/launch/element.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "support/error.hpp"
#include "support/numbers.hpp"
#include "support/small_float.hpp"

namespace softwarp::cli {
namespace {

using Kind = Element::Kind;

// NumPy has no bfloat16, so that is written as its bits.
constexpr Element kElements[] = {
    {"u8", "u1", 1, Kind::Unsigned},  {"u16", "u2", 2, Kind::Unsigned},    {"u32", "u4", 4, Kind::Unsigned},
    {"u64", "u8", 8, Kind::Unsigned}, {"s8", "i1", 1, Kind::Signed},       {"s16", "i2", 2, Kind::Signed},
    {"s32", "i4", 4, Kind::Signed},   {"s64", "i8", 8, Kind::Signed},      {"f16", "f2", 2, Kind::Float},
    {"f32", "f4", 4, Kind::Float},    {"bf16", "u2", 2, Kind::BrainFloat}, {"f64", "f8", 8, Kind::Float},
};

uint64_t sign_bit(const Element& element) { return uint64_t{1} << (8 * element.bytes - 1); }
uint64_t all_bits(const Element& element) { return 2 * sign_bit(element) - 1; }

int64_t signed_value(const Element& element, uint64_t bits) {
  return static_cast<int64_t>((bits ^ sign_bit(element)) - sign_bit(element));
}

const SmallFloat& small_format(const Element& element) {
  return element.kind == Kind::BrainFloat ? kBrain : element.bytes == 2 ? kHalf : kBinary32;
}

// Rises by one from each value to the next.
uint64_t ordinal(const Element& element, uint64_t bits) {
  const uint64_t sign = sign_bit(element);
  if (element.kind == Kind::Unsigned) return bits;
  if (element.kind == Kind::Signed) return bits ^ sign;
  return (bits & sign) != 0 ? sign - (bits ^ sign) : sign + bits;
}

}  // namespace

uint64_t Element::load(std::string_view data, size_t index) const {
  uint64_t bits = 0;
  std::memcpy(&bits, data.data() + index * bytes, bytes);
  return bits;
}

uint64_t Element::encode(double value) const {
  if (!is_float()) {
    const auto magnitude = static_cast<uint64_t>(std::fmod(std::abs(value), 0x1p64));
    return (value < 0 ? -magnitude : magnitude) & all_bits(*this);
  }
  return bytes == 8 ? std::bit_cast<uint64_t>(value) : small_format(*this).encode(value);
}

double Element::decode(uint64_t bits) const {
  if (kind == Kind::Unsigned) return static_cast<double>(bits);
  if (kind == Kind::Signed) return static_cast<double>(signed_value(*this, bits));
  return bytes == 8 ? std::bit_cast<double>(bits) : small_format(*this).decode(static_cast<uint32_t>(bits));
}

uint64_t Element::parse(std::string_view text) const {
  if (text.starts_with("0x")) {
    const auto bits = parse_number<uint64_t>(text.substr(2), 16);
    if (bits && *bits <= all_bits(*this)) return *bits;
  } else if (is_float()) {
    const auto value = parse_number<double>(text);
    if (value && std::isinf(*value) == std::isinf(decode(encode(*value)))) return encode(*value);
  } else if (kind == Kind::Signed) {
    const auto value = parse_number<int64_t>(text);
    const uint64_t bits = static_cast<uint64_t>(value.value_or(0)) & all_bits(*this);
    if (value == signed_value(*this, bits)) return bits;
  } else if (const auto value = parse_number<uint64_t>(text); value && *value <= all_bits(*this)) {
    return *value;
  }
  fail(Failure::InvalidInput, "'{}' is not a value of type {}", text, name);
}

std::string Element::format(uint64_t bits) const {
  if (kind == Kind::Unsigned) return fmt::format("{}", bits);
  if (kind == Kind::Signed) return fmt::format("{}", signed_value(*this, bits));
  return bytes == 8 ? fmt::format("{}", decode(bits)) : fmt::format("{}", static_cast<float>(decode(bits)));
}

uint64_t Element::distance(uint64_t a, uint64_t b) const {
  if (a == b) return 0;
  const int nans = std::isnan(decode(a)) + std::isnan(decode(b));
  if (nans != 0) return nans == 2 ? 0 : kFarApart;
  const uint64_t first = ordinal(*this, a);
  const uint64_t second = ordinal(*this, b);
  return first < second ? second - first : first - second;
}

const Element* find_element(std::string_view name) {
  for (const Element& element : kElements) {
    const bool is_alias =
        element.kind == Kind::Signed && name.starts_with('i') && name.substr(1) == element.name.substr(1);
    if (name == element.name || is_alias) return &element;
  }
  return nullptr;
}

const Element* find_npy_element(std::string_view npy) {
  for (const Element& element : kElements) {
    if (npy == element.npy) return &element;
  }
  return nullptr;
}

const Element& element_named(std::string_view name) {
  if (const Element* element = find_element(name)) return *element;
  fail(Failure::InvalidInput, "'{}' is not a type; those are u8 to u64, s8 to s64, f16, bf16, f32 and f64", name);
}

}  // namespace softwarp::cli
