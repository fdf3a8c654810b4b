// The routines Mbarrier and MbarrierTest. Their first operand is the barrier's shared address, and their variant is an
// MbarrierUse.
#pragma once

#include <bit>
#include <cstdint>

namespace softwarp::ir {

enum class MbarrierKind : uint8_t {
  // Mbarrier. The second operand is a count, and the result is the barrier's 64 bits as they were.
  Init,
  Invalidate,
  Arrive,
  ArriveDrop,
  ExpectBytes,
  CompleteBytes,
  ArriveAfterCopies,  // cp.async.mbarrier.arrive: the count is 1 with .noinc, and otherwise 0
  // MbarrierTest. The second operand is a phase's parity, and the result says whether that phase is over.
  Test,
};

struct MbarrierUse {
  MbarrierKind kind{};
  bool relaxed = false;  // otherwise arrivals release, and tests that succeed acquire
  uint16_t unused = 0;

  static MbarrierUse of(uint32_t variant) { return std::bit_cast<MbarrierUse>(variant); }
  uint32_t variant() const { return std::bit_cast<uint32_t>(*this); }
};

// A barrier's 64 bits.
struct MbarrierState {
  static constexpr unsigned kCountBits = 21;
  static constexpr unsigned kParityBit = 63;

  uint64_t pending : kCountBits;
  uint64_t expected : kCountBits;
  uint64_t bytes : kCountBits;  // the tx-count, which wraps below zero
  uint64_t parity : 1;
};

}  // namespace softwarp::ir
