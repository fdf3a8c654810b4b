// The operands and variants of the routines that issue and await asynchronous work. Shared addresses carry their rank.
//
//   CopyAsync      to (in the block), from, bytes to read; the variant is the bytes to write
//   CommitGroup    none; the variant is a GroupKind
//   WaitGroup      the groups to spare; likewise
//   BulkCopy       shared address, host address, bytes, mbarrier, mask; a BulkUse
//   TensorCopy     shared address, the map's address, mbarrier, mask, coordinates, im2col's offsets; a BulkUse
//   StoreAsync     shared address, mbarrier, four words; a BulkUse whose count is the bytes to store
#pragma once

#include <bit>
#include <cstdint>

#include "ir/attributes.hpp"

namespace softwarp::ir {

enum class GroupKind : uint32_t { Copy, Bulk, BulkReads };

enum class BulkRoute : uint8_t {
  ToShared,
  Multicast,         // the mask has a bit for each block
  MulticastToPairs,  // likewise, and the mbarrier's rank says which block of each pair is signalled
  ToGlobal,          // the mask has a bit for each byte in 16
};

enum class TensorMode : uint8_t { Tile, FourRows, Im2col, Im2colWide, Im2colWide128 };

struct BulkUse {
  BulkRoute route{};
  AtomicOp reduction = AtomicOp::None;  // for a tensor, that of unsigned integers stands for that of the map's type
  uint8_t count = 0;                    // of the bytes in an element, or of a tensor's dimensions
  TensorMode mode{};

  static BulkUse of(uint32_t variant) { return std::bit_cast<BulkUse>(variant); }
  uint32_t variant() const { return std::bit_cast<uint32_t>(*this); }
};

// What clusterlaunchcontrol.try_cancel writes.
struct CancelResponse {
  uint32_t first_block[3];
  uint32_t is_cancelled;
};

// The variant of ProxyFence, which only tells observers.
enum ProxyFenceSpaces : uint32_t { kFencesShared = 1, kFencesGlobal = 2 };

}  // namespace softwarp::ir
