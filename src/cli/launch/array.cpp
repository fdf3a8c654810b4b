#include "cli/launch/array.hpp"

#include <algorithm>

#include "cli/text.hpp"
#include "image/bytes.hpp"
#include "support/error.hpp"

namespace softwarp::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

std::string list_of(const std::vector<uint64_t>& numbers) {
  std::vector<std::string> parts;
  for (const uint64_t number : numbers) parts.push_back(std::to_string(number));
  return join(parts, ", ");
}

std::string_view trimmed(std::string_view text, std::string_view unwanted) {
  text.remove_prefix(std::min(text.find_first_not_of(unwanted), text.size()));
  return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

// The header is a Python dictionary. Returns the text from a key's value on.
std::string_view value_of(std::string_view header, std::string_view key) {
  // A structured type's fields may have any name, but the type comes first.
  const std::string quoted = fmt::format("'{}':", key);
  const size_t at = header.rfind(quoted);
  if (at == std::string_view::npos) fail(Failure::InvalidInput, "its header has no '{}'", key);
  return trimmed(header.substr(at + quoted.size()), " ");
}

std::vector<uint64_t> parse_shape(std::string_view value) {
  const size_t close = value.find(')');
  if (!value.starts_with('(') || close == std::string_view::npos) fail(Failure::InvalidInput, "its shape is malformed");
  std::vector<uint64_t> shape;
  for (const std::string_view part : split(value.substr(1, close - 1), ',')) {
    const std::string_view digits = trimmed(part, " L");
    if (!digits.empty()) shape.push_back(parse_count(digits, "a length in its shape", 0, kMaxArrayBytes));
  }
  return shape;
}

}  // namespace

std::string Array::type() const { return fmt::format("{}[{}]", element->name, list_of(shape)); }

std::string Array::subscript(size_t index) const {
  std::vector<uint64_t> indices(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) indices[axis] = index % shape[axis];
  return fmt::format("[{}]", list_of(indices));
}

uint64_t array_bytes(const Element& element, const std::vector<uint64_t>& shape) {
  if (shape.size() > kMaxArrayRank) fail(Failure::Limit, "an array may have at most {} dimensions", kMaxArrayRank);
  uint64_t bytes = element.bytes;
  for (const uint64_t length : shape) {
    if (__builtin_mul_overflow(bytes, length, &bytes) || bytes > kMaxArrayBytes) {
      fail(Failure::Limit, "an array may have at most {} bytes", kMaxArrayBytes);
    }
  }
  return bytes;
}

Array parse_npy(std::string contents) {
  if (!contents.starts_with(kMagic)) fail(Failure::InvalidInput, "it is not a .npy file");
  const image::Bytes bytes = image::as_bytes(contents);
  const auto version = image::read<uint8_t>(bytes, kMagic.size(), "its header");
  if (version < 1 || version > 3) fail(Failure::InvalidInput, "its format has the unknown version {}", version);
  const size_t start = version == 1 ? 10 : 12;
  const uint32_t length =
      version == 1 ? image::read<uint16_t>(bytes, 8, "its header") : image::read<uint32_t>(bytes, 8, "its header");
  const std::string_view header = image::as_text(image::slice(bytes, start, length, "its header"));
  const size_t data_bytes = contents.size() - start - length;

  Array array;
  array.shape = parse_shape(value_of(header, "shape"));
  if (!value_of(header, "fortran_order").starts_with("False")) {
    fail(Failure::InvalidInput, "it is in Fortran order; save numpy.ascontiguousarray() of it, or of its transpose");
  }
  if (header.find("'>") != std::string_view::npos) fail(Failure::InvalidInput, "its numbers are big-endian");
  if (header.find("'|O") != std::string_view::npos) fail(Failure::InvalidInput, "it holds Python objects");
  const std::vector<std::string_view> type = split(value_of(header, "descr"), '\'');
  if (type.size() > 2 && type[0].empty()) array.element = find_npy_element(trimmed(type[1], "<|="));
  if (array.element == nullptr) {  // booleans, complex numbers and records are taken as their bytes
    array.element = &element_named("u8");
    const uint64_t count = array_bytes(*array.element, array.shape);
    if (count != 0 && data_bytes != count) array.shape.push_back(std::max<uint64_t>(data_bytes / count, 1));
  }
  if (const uint64_t expected = array_bytes(*array.element, array.shape); expected != data_bytes) {
    fail(Failure::InvalidInput, "it has {} bytes of data, and its shape needs {}", data_bytes, expected);
  }
  array.npy_header = contents.substr(0, start + length);
  array.data = std::move(contents.erase(0, start + length));
  return array;
}

std::string npy_header(const Array& array) {
  if (!array.npy_header.empty()) return array.npy_header;
  constexpr size_t kAlignment = 64;
  constexpr size_t kPrefixBytes = 10;
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}", array.element->npy,
                                   list_of(array.shape), array.shape.size() == 1 ? "," : "");
  header.append(kAlignment - 1 - (kPrefixBytes + header.size()) % kAlignment, ' ') += '\n';
  const char version_and_length[] = {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  return std::string(kMagic).append(version_and_length, sizeof version_and_length) + header;
}

}  // namespace softwarp::cli
