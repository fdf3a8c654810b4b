// A matrix in shared memory, as a descriptor of wgmma or tcgen05 describes it.
#pragma once

#include <vector>

#include "exec/async.hpp"
#include "exec/tensor/panel.hpp"

namespace softwarp::exec {

// It is made of lines, and a line of chunks of 16 bytes. Lines run along k, or across it if the matrix is transposed.
class SharedLayout {
 public:
  static constexpr unsigned kChunkBytes = 16;

  SharedLayout() = default;
  static SharedLayout of_wgmma(uint64_t descriptor, bool is_transposed);
  // Faults if the descriptor is malformed.
  static SharedLayout of_tcgen05(uint64_t descriptor, bool is_transposed);

  bool operator==(const SharedLayout&) const = default;
  bool is_transposed() const { return is_transposed_; }

  // Swizzles act on bits of the address, not of the offset in the matrix.
  uint32_t address(uint32_t line, uint32_t chunk) const {
    const uint32_t in_group = line & ((1U << group_shift_) - 1);
    const uint32_t in_span = chunk & ((1U << span_shift_) - 1);
    const uint32_t plain = start_ + (line >> group_shift_) * group_step_ + (chunk >> span_shift_) * span_step_ +
                           ((in_group << span_shift_) + in_span) * kChunkBytes;
    return plain ^ (((plain >> 7) - phase_) & swizzle_mask_) << swizzle_shift_;
  }

 private:
  SharedLayout(uint64_t descriptor, unsigned span_bytes, bool is_transposed);

  uint32_t start_ = 0;
  uint32_t span_shift_ = 0;   // so many chunks of a line stand together, as a power of two
  uint32_t group_shift_ = 3;  // and so many lines' spans
  uint32_t span_step_ = 0;
  uint32_t group_step_ = 0;
  uint32_t phase_ = 0;
  uint32_t swizzle_mask_ = 0;
  uint32_t swizzle_shift_ = 4;
  bool is_transposed_ = false;
};

// Some rows of A or columns of B.
struct SharedMatrix {
  const std::byte* memory = nullptr;
  SharedLayout layout;
  ir::Encoding encoding{};
  unsigned first = 0;
  unsigned count = 0;
  unsigned depth = 0;

  bool operator==(const SharedMatrix&) const = default;
  // Fills the panel from this row or column on.
  void decode(Panel& panel, unsigned at = 0) const;
  void list_ranges(std::vector<ByteRange>& ranges) const;
};

}  // namespace softwarp::exec
