#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cli/launch/element.hpp"

namespace softwarp::cli {

constexpr uint64_t kMaxArrayBytes = uint64_t{4} << 30;
constexpr size_t kMaxArrayRank = 32;

// Elements in C order.
struct Array {
  const Element* element = nullptr;
  std::vector<uint64_t> shape;
  std::string data;
  std::string npy_header;  // of the file that it came from, which may have had a type that is taken as bytes here

  size_t count() const { return data.size() / element->bytes; }
  // "f32[2, 3]"
  std::string type() const;
  // "[1, 2]", for an element counted from the start.
  std::string subscript(size_t index) const;
};

// Throws Limit past kMaxArrayBytes or kMaxArrayRank.
uint64_t array_bytes(const Element& element, const std::vector<uint64_t>& shape);

// NumPy's .npy format. Parsing throws InvalidInput or Limit.
Array parse_npy(std::string contents);
std::string npy_header(const Array& array);

}  // namespace softwarp::cli
