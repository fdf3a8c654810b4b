// What passes between compiled code and the rest of Softwarp. The code has no undefined symbols: it calls through a
// table, so that a cached object needs nothing but loading.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "exec/code.hpp"
#include "ir/lane_functions.hpp"

namespace softwarp::jit {

// The table starts with these, which take 64-bit arguments. The kernel's own callees follow.
enum class Import : uint8_t {
  Park,      // warp, lanes, point
  Fault,     // warp, failure, site
  Routine,   // warp, use, lanes, args, results, result count
  Mma,       // shape, args, results
  Atomic,    // warp, access, lanes, values: addresses, two operands and the result
  Combine,   // collective, whether 64 bits wide, lanes, values: members, operand and result
  Lanewise,  // function, control word, values: three operands and the result
  Count,
};

// A function that depends on an instruction's types.
struct Callee {
  enum Kind : uint8_t { LaneFunction, UnpackA, UnpackB, Multiply } kind;
  uint64_t key;  // a LaneOperation, or else an MmaShape
  auto operator<=>(const Callee&) const = default;
};

// Runs rounds of a range of a block's warps, each from its Warp::point, and with those of `lanes` that are live.
using Entry = void (*)(exec::Warp* warps, uint32_t first, uint32_t end, exec::Mask lanes, const void* const* imports);

constexpr const char* kEntrySymbol = "kernel";
constexpr const char* kManifestSymbol = "manifest";

// What the engine must know of an object, which carries it as an array of words.
struct Manifest {
  std::vector<exec::WaitPoint> points;
  std::vector<Callee> callees;
  uint32_t frame_bytes = 0;
  bool flushes = false;
  uint32_t row_warps = 0;  // as in the Plan

  std::vector<uint64_t> to_words() const;
  static Manifest from_words(const uint64_t* words);
};

std::vector<const void*> import_table(std::span<const Callee> callees);

}  // namespace softwarp::jit
