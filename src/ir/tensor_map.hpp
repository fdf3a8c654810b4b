// The 128 bytes of a CUtensorMap, which are opaque to programs. The driver writes them, tensormap.replace edits them,
// and the routine TensorCopy reads them. Programs build maps from zeros, so counts are stored less one.
#pragma once

#include <cstdint>

namespace softwarp::ir {

// The enumerations are numbered as tensormap.replace numbers them.
struct TensorMap {
  static constexpr unsigned kMaxRank = 5;

  enum class Type : uint8_t {
    U8,
    U16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F32,
    F32Ftz,
    F64,
    BF16,
    TF32,
    TF32Ftz,
    B4,
    PaddedB4,  // in shared memory, each 16 of these two fill 16 bytes
    PaddedB6,
  };
  enum class Interleave : uint8_t { None, Bytes16, Bytes32 };
  enum class Swizzle : uint8_t { None, Bytes32, Bytes64, Bytes128, Bytes96 };
  enum class Atom : uint8_t { Bytes16, Bytes32, Bytes32Flipped, Bytes64 };
  enum class Kind : uint8_t { Tiled, Im2col, Im2colWide };

  uint64_t address;
  uint32_t left_alone;  // CUTLASS and Triton clear a bit here, to work round a fault of NVIDIA's driver
  uint8_t last_axis;
  Type type;
  Interleave interleave;
  Swizzle swizzle;
  uint64_t strides[kMaxRank];  // in bytes, from axis 1 on
  uint32_t last_index[kMaxRank];
  uint16_t last_in_box[kMaxRank];  // for im2col, of the channels and of the pixels
  uint8_t skipped[kMaxRank];       // between the elements that are copied
  Atom atom;
  uint8_t fills_with_nan;
  Kind kind;
  int16_t lower_corner[3];
  int16_t upper_corner[3];
  uint8_t unused[22];

  bool is_padded() const { return type == Type::PaddedB4 || type == Type::PaddedB6; }
  bool is_float() const { return type >= Type::F16 && type <= Type::TF32Ftz; }
  // In global memory.
  unsigned element_bits() const {
    constexpr uint8_t kBits[] = {8, 16, 32, 32, 64, 64, 16, 32, 32, 64, 16, 32, 32, 4, 4, 6};
    return kBits[unsigned(type)];
  }
  unsigned swizzle_bytes() const {
    constexpr uint8_t kBytes[] = {0, 32, 64, 128, 96};
    return kBytes[unsigned(swizzle)];
  }
};
static_assert(sizeof(TensorMap) == 128);

}  // namespace softwarp::ir
