// How a value varies across a warp: lanes fall into groups, and within a group they differ by known offsets.
//
// Take a[y * n + x] on floats, in a block of 16 x 2 threads, where the parameters a and n are not known:
//
//   value             groups           offsets in each   by the rule that
//   x                 0-31             0 ... 15, twice   a table of the thread's index is known
//   y                 0-31             0s, then 1s
//   y * n             0-15 and 16-31   all 0             lanes of an opaque result agree where all its operands do
//   y * n + x         0-15 and 16-31   0 ... 15          a sum splits groups as either side does, and adds offsets
//   sext(y * n + x)   the same         0 ... 15          with an Extension, since the sum may wrap within a row
//   a + 4 * that      the same         0, 4 ... 60       a constant factor scales offsets
//
// So scalar code computes the addresses of lanes 0 and 16, and the load reads 64 bytes from each.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ir/ir.hpp"

namespace softwarp::jit {

using ir::kWarpSize;

// Lane l holds base[leader[l]] + offset[l], and every base is a multiple of 2^zeros. This holds for lanes that are not
// running too, so any lane's value can be computed by scalar code.
struct Shape {
  // An extension of a 32-bit value that is taken not to overflow between the lanes of a group. Where it does, the
  // lanes beyond are off by scale * 2^32. Accesses test for that in scalar code, and then go lane by lane.
  struct Extension {
    ir::Value source;
    bool is_signed;
    int64_t scale;
    std::array<uint8_t, kWarpSize> sure_leader;  // of groups in which it cannot overflow
    bool operator==(const Extension&) const = default;
  };

  std::array<uint8_t, kWarpSize> leader{};  // the first lane of each lane's group
  std::array<int64_t, kWarpSize> offset{};
  unsigned zeros = 0;
  std::vector<Extension> extensions;

  bool operator==(const Shape&) const = default;

  static Shape of_constant(int64_t value);
  static Shape of_table(const ir::Table& table, ir::Type type);

  unsigned group_count() const;
  bool is_uniform() const;
  bool is_known() const { return zeros >= 64; }
  int64_t distance(unsigned lane) const { return int64_t(uint64_t(offset[lane]) - uint64_t(offset[leader[lane]])); }

  // Keeps lanes together only where their keys are equal.
  void refine(const std::array<int64_t, kWarpSize>& keys);
  void refine(const Shape& other);
  // The same value with offsets below 2^bits, for bits up to `zeros`, and no extensions: so carries can't reach the
  // base.
  Shape split(unsigned bits) const;
  // Gives each shape one spelling.
  Shape& normalize(ir::Type type);
};

// What a value is that comes from one or the other, alike in all lanes.
Shape join(const Shape& a, const Shape& b);

struct ShapeContext {
  const ir::Function& function;
  std::span<const uint64_t> possible_ones;
};

// Of a lanewise operation's result, or of a Permute's from known lanes.
Shape shape_of(const ShapeContext& context, const ir::Inst& inst, std::span<const Shape* const> args);

}  // namespace softwarp::jit
