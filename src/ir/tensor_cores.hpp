// What the tensor cores' routines are told. Each struct comes as a constant operand of 64 bits, the first one.
#pragma once

#include <cstdint>

namespace softwarp::ir {

// A type of element, and how elements lie in a line of bytes.
enum class Encoding : uint8_t {
  F32,
  S32,
  F16,
  BF16,
  TF32,
  E4M3,
  E5M2,
  E2M3,  // these two in the low bits of a byte
  E3M2,
  E2M1,        // in bits 2 to 5 of a byte
  PaddedE2M3,  // these three packed at the start of 16 bytes, 16 at a time
  PaddedE3M2,
  PaddedE2M1,
  PackedE2M1,  // two to a byte
  S8,
  U8,
  B1,
  UE8M0,
  UE4M3,
};

// With its share of any padding.
constexpr unsigned encoded_bits(Encoding encoding) {
  switch (encoding) {
    case Encoding::F32:
    case Encoding::S32:
    case Encoding::TF32: return 32;
    case Encoding::F16:
    case Encoding::BF16: return 16;
    case Encoding::PackedE2M1: return 4;
    case Encoding::B1: return 1;
    default: return 8;
  }
}

// How floats are summed.
enum class Summing : uint8_t {
  Fused,  // as Op::Mma does
  HopperMma,
  HopperWmma,
  HopperWgmma,
};

// The routine MatrixProduct, an mma of 16 x 8. Then come the registers of A, B and C, a sparse A's metadata, and the
// scales of A and of B, lowest byte first. Lane 4r has those of column r and of row r, and the next lane those of row
// r + 8.
struct ProductForm {
  Encoding a{};
  Encoding b{};
  Encoding c{};
  Encoding d{};
  Encoding scale{};
  Summing summing : 2 = Summing::Fused;
  bool saturates : 1 = false;
  bool sparse : 1 = false;
  uint8_t selector : 4 = 0;
  uint16_t k : 12 = 0;
  uint16_t scale_blocks : 4 = 0;  // along k; 0 without block scaling

  // How many elements of a row of A are stored.
  constexpr unsigned stored_depth() const { return sparse ? k / 2 : k; }
};

// While a wgmma is in flight, its accumulators are in one of the warp's numbered buffers.
struct AccumulatorBuffer {
  uint16_t number = 0;
  uint8_t column_groups = 0;  // of 8
  bool is_half = false;

  bool operator==(const AccumulatorBuffer&) const = default;
};

// What FetchAccumulators does about products that are still pending.
enum class Pending : uint16_t {
  AreOver,  // none can be
  Finish,   // ptxas would wait for them
  AreMissed,
};

// The routines PutAccumulators, with the registers as further operands, and FetchAccumulators, with them as results.
struct AccumulatorRun {
  AccumulatorBuffer buffer;
  uint8_t first = 0;
  uint8_t count = 0;
  Pending pending = Pending::AreOver;
};

// The routine Wgmma. Then come a ProductForm, B's descriptor, whether to add D, the metadata, and A's descriptor or
// registers.
struct WgmmaUse {
  AccumulatorBuffer buffer;
  bool a_in_registers = false;
  bool a_transposed = false;
  bool b_transposed = false;
  bool negates = false;
};

// The variant of the routine ManageTmem, whose operands are a count of columns and an address.
enum class TmemRequest : uint32_t {
  Allocate,  // the result is the address, or kNoTmem
  Free,
  Relinquish,
};
constexpr uint32_t kNoTmem = UINT32_MAX;

enum class TmemMoveShape : uint8_t { k32x32b, k16x32bx2, k16x64b, k16x128b, k16x256b };

// The routines LoadTmem and StoreTmem, for some of an instruction's registers. Then come the address
// and a store's registers.
struct TmemMove {
  TmemMoveShape shape{};
  bool packs = false;  // a register has the low halves of two cells
  uint8_t first = 0;
  uint8_t count = 0;
  uint32_t split = 0;  // of 16x32bx2: the columns from the first half of the warp to the second
};

// To which quarters of tensor memory each 32 rows of a tcgen05.cp go.
enum class TmemCopyShape : uint8_t { k128Rows, k64RowsTo02And13, k64RowsTo01And23, k32RowsToAll, k4Rows };

// The routine CopyToTmem. Then come the address and the source's descriptor.
struct TmemCopy {
  TmemCopyShape shape{};
  bool is_for_pair = false;
  uint16_t row_bytes = 0;
  uint32_t packed_bits = 0;  // of the elements that are widened to bytes, or 0
};

enum class ProductKind : uint8_t { F16, TF32, I8, F8F6F4, MxF8F6F4, MxF4, MxF4NvF4 };

// The routine TmemProduct, which is tcgen05.mma.
struct TmemProductUse {
  enum Operand : uint8_t {
    kD = 1,
    kA,  // a descriptor, or an address as 64 bits
    kB,
    kInstruction,
    kAddsD,
    kMetadata,
    kScalesOfA,
    kScalesOfB,
    kZeroColumns,
    kDisabledLanes,  // four words for each block
  };

  ProductKind kind{};
  bool is_for_pair = false;
  bool a_in_tmem = false;
  bool is_sparse = false;
  bool is_weight_stationary = false;
  bool shifts_a = false;
  uint8_t scale_blocks = 0;
  uint8_t d_halvings = 0;
};

}  // namespace softwarp::ir
