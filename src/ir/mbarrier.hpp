// The routines Mbarrier and MbarrierTest. Their first operand is the barrier's address in the cluster, and their
// variant is an MbarrierUse.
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
  // cp.async.mbarrier.arrive. The first is for copies that are deferred: its count is 0 with .noinc, and otherwise 1.
  // The second is for observers, whose copies land at once: its count is the other way round.
  AwaitCopies,
  ArriveAfterCopies,
  // MbarrierTest. The second operand is a phase's parity, and the result says whether that phase is over.
  Test,
};

constexpr bool arrives(MbarrierKind kind) {
  return kind == MbarrierKind::Arrive || kind == MbarrierKind::ArriveDrop || kind == MbarrierKind::ArriveAfterCopies;
}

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

  int32_t signed_bytes() const { return int32_t(uint32_t(bytes) << (32 - kCountBits)) >> (32 - kCountBits); }
};

}  // namespace softwarp::ir
