// Which elements of its matrices each lane holds in an Op::Mma.
#pragma once

#include "ir/ir.hpp"

namespace softwarp::ir {

constexpr unsigned kMmaColumns = 8;

constexpr unsigned element_bits(Element element) {
  switch (element) {
    case Element::B1: return 1;
    case Element::S4:
    case Element::U4: return 4;
    case Element::E4M3:
    case Element::E5M2:
    case Element::S8:
    case Element::U8: return 8;
    case Element::F16:
    case Element::BF16: return 16;
    case Element::F64: return 64;
    default: return 32;
  }
}

struct Position {
  unsigned row = 0;
  unsigned column = 0;

  constexpr Position operator+(Position other) const { return {row + other.row, column + other.column}; }
  bool operator==(const Position&) const = default;
};

// m8n8k4 on f16 makes four products at once. Their matrices count here as one, each below the one before.
constexpr unsigned product_count(MmaShape shape) { return shape.k == 4 && shape.a == Element::F16 ? 4 : 1; }

// A lane's share of one matrix. Its elements are numbered through its registers, from the low bits up.
// Of a sparse A, it describes the half that is stored, as a matrix of k / 2 columns.
struct Fragment {
  enum Matrix : uint8_t { A, B, C, D };

  MmaShape shape;
  Matrix matrix;

  constexpr Element element() const {
    return matrix == A ? shape.a : matrix == B ? shape.b : matrix == C ? shape.c : shape.d;
  }
  constexpr unsigned rows() const { return product_count(shape) * (matrix == B ? shape.k : shape.m); }
  constexpr unsigned columns() const { return matrix != A ? kMmaColumns : shape.sparse ? shape.k / 2 : shape.k; }
  constexpr Type register_type() const { return element() == Element::F64 ? Type::B64 : Type::B32; }
  constexpr unsigned per_register() const { return width(register_type()) / element_bits(element()); }
  constexpr unsigned elements() const { return rows() * columns() / kWarpSize; }
  constexpr unsigned registers() const { return elements() / per_register(); }

  // Each bit of the lane and of the index moves the position by a step of its own, so that
  // position(lane, index) == position(lane, 0) + position(0, index).
  constexpr Position position(unsigned lane, unsigned index) const {
    if (product_count(shape) > 1) return position_among_four(lane, index);
    // Four neighbouring lanes share a row of A, C or D, or a column of B.
    const unsigned group = lane / 4;
    const unsigned member = lane % 4;
    if (matrix >= C) return {group + index / 2 * 8, member * 2 + index % 2};
    const unsigned run = per_register();
    const unsigned reg = index / run;
    const unsigned along_k = member * run + index % run;
    if (matrix == B) return {reg * 4 * run + along_k, group};
    const unsigned bands = shape.m / 8;
    return {group + reg % bands * 8, reg / bands * 4 * run + along_k};
  }

 private:
  constexpr Position position_among_four(unsigned lane, unsigned index) const {
    const unsigned product = lane / 4 % 4;
    const unsigned member = lane % 4;
    const unsigned half = lane / 16 * 4;
    if (matrix == B) {
      return Position{product * 4, half} + (shape.b_by_rows ? Position{member, index} : Position{index, member});
    }
    const Position corner{product * 8 + half, 0};
    if (matrix == A && shape.a_by_columns) return corner + Position{index, member};
    if (element() == Element::F16) return corner + Position{member, index};
    return corner + Position{(lane & 1) + (index & 2), (lane & 2) + (index & 5)};
  }
};

// Four bits of a sparse A's metadata place two units among four. A unit is an element, a pair of 4-bit ones, or half of
// a tf32.
constexpr unsigned sparse_unit_bits(MmaShape shape) { return element_bits(shape.a) < 16 ? 8 : 16; }

// How many of every four lanes hold metadata. The selector says which.
constexpr unsigned metadata_lanes(MmaShape shape) {
  return shape.k * element_bits(shape.a) / sparse_unit_bits(shape) / 16;
}

// The column of the whole sparse A in which a stored element belongs, given each lane's metadata.
constexpr unsigned sparse_column(MmaShape shape, const uint32_t* metadata, Position stored) {
  const unsigned bits = element_bits(shape.a);
  const unsigned unit_bits = sparse_unit_bits(shape);
  const unsigned unit = stored.column * bits / unit_bits;

  // A register describes 16 units of one row if they are bytes; otherwise 8 of that row and 8 of the one eight below.
  const unsigned band = stored.row / 8;
  const unsigned holder = unit_bits == 8 ? unit / 16 * 2 + band : unit / 8;
  const unsigned field = unit_bits == 8 ? unit % 16 : unit % 8 + band * 8;
  const unsigned lane = stored.row % 8 * 4 + shape.selector * metadata_lanes(shape) + holder;
  const unsigned place = unit / 2 * 4 + (metadata[lane] >> (2 * field) & 3);
  return place * unit_bits / bits + (bits == 4 ? stored.column % 2 : 0);
}

}  // namespace softwarp::ir
