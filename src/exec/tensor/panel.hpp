// The factors of a product, decoded. Every encoding that tensor cores multiply is exact in binary32.
#pragma once

#include "exec/tensor/aligned_array.hpp"
#include "ir/tensor_cores.hpp"

namespace softwarp::exec {

// Element k of row i of A, or of column i of B.
struct Factor {
  const float* values = nullptr;
  size_t pitch = 0;

  const float& at(size_t k, size_t i) const { return values[k * pitch + i]; }
  Factor from(size_t k, size_t i) const { return {&at(k, i), pitch}; }
};

// Holds a Factor.
class Panel {
 public:
  static constexpr unsigned kStripWidth = 8;
  static constexpr unsigned kMaxDepth = 256;

  // Loses the contents. The depth is a multiple of 8.
  void reshape(unsigned width, unsigned depth);
  unsigned depth() const { return depth_; }
  Factor factor() const { return {values_.data(), pitch_}; }
  float& at(size_t k, size_t i) { return values_.data()[k * pitch_ + i]; }

  // Sets all of i to i + 7, from eight lines of codes that run along k, one after another.
  void set_strip(unsigned i, ir::Encoding encoding, const void* codes);
  // Sets `count` elements from i on, for k to k + 7. The count is a multiple of 8, and for padded encodings of 16.
  void set_lines(unsigned k, unsigned i, unsigned count, ir::Encoding encoding, const void* codes);
  void negate();

 private:
  AlignedArray<float> values_;
  unsigned width_ = 0;
  unsigned depth_ = 0;
  size_t pitch_ = 0;
};

// This thread's, for use within one product.
struct Panels {
  Panel a;
  Panel b;
};
Panels& scratch_panels();

// For encodings of one byte each.
float decode_byte(ir::Encoding encoding, uint8_t code);

// Spreads 16 elements of 4 or 6 bits out to the low bits of 16 bytes.
void widen_to_bytes(const void* packed, unsigned bits, uint8_t* bytes);

}  // namespace softwarp::exec
