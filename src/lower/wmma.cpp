// wmma, as tiles of mma. Fragments are laid out as on sm_80 and later, on which programs rely though PTX says nothing.
#include <algorithm>

#include "lower/matrix.hpp"

namespace softwarp::lower {
namespace {

using ir::Fragment;
using ir::Position;

// One of wmma's fragments: those of its tiles, one after another. m8n32k16 is m32n8k16 transposed, with A and B
// changing places.
class Tiled {
 public:
  Tiled(const Context& c, Fragment::Matrix matrix) : tile_{mma_options(c), matrix} {
    const MatrixSizes sizes = matrix_sizes(c);
    is_transposed_ = sizes.n > sizes.m;
    if (is_transposed_ && matrix < Fragment::C) tile_.matrix = matrix == Fragment::A ? Fragment::B : Fragment::A;
    const unsigned rows = std::max(sizes.m, sizes.n);
    tile_.shape.m = std::min(rows, 16U);
    tile_.shape.k = sizes.k;
    down_ = tile_.matrix == Fragment::B ? 1 : rows / tile_.shape.m;
    across_ = tile_.matrix == Fragment::A ? 1 : std::min(sizes.m, sizes.n) / ir::kMmaColumns;
  }

  const Fragment& tile() const { return tile_; }
  unsigned down() const { return down_; }
  unsigned across() const { return across_; }
  unsigned distinct_registers() const { return down_ * across_ * tile_.registers(); }
  // Factors of f16 repeat themselves to fill the eight registers that Volta needed.
  unsigned registers() const {
    return tile_.matrix < Fragment::C && tile_.element() == ir::Element::F16 ? 8 : distinct_registers();
  }
  // The numbers of rows and of columns.
  Position extent() const { return orient({down_ * tile_.rows(), across_ * tile_.columns()}); }

  Position position(unsigned lane, unsigned index) const {
    const unsigned tile = index / tile_.elements();
    const Position corner{tile / across_ * tile_.rows(), tile % across_ * tile_.columns()};
    return orient(corner + tile_.position(lane, index % tile_.elements()));
  }

  // The registers that take part in the product for one tile of D.
  std::span<const Value> share(std::span<const Value> all, unsigned row, unsigned column) const {
    return all.subspan((row % down_ * across_ + column % across_) * tile_.registers(), tile_.registers());
  }

 private:
  Position orient(Position at) const { return is_transposed_ ? Position{at.column, at.row} : at; }

  Fragment tile_;
  bool is_transposed_;
  unsigned down_;
  unsigned across_;
};

// A fragment's place in memory, as pieces: whole registers if their elements are neighbours there, or else elements.
class Stored {
 public:
  Stored(Context& c, const Tiled& fragment, size_t address_operand)
      : c_(c), fragment_(fragment), by_columns_(c.has("col")), element_bits_(element_bits(fragment.tile().element())) {
    const Address base = c.address(address_operand);
    const bool are_neighbours = in_memory(fragment.position(0, 1)) == Position{0, 1};
    pieces_ = are_neighbours ? 1 : fragment.tile().per_register();
    access_ = {.space = base.space, .bytes = uint8_t(width(fragment.tile().register_type()) / 8 / pieces_)};

    const Value stride = c.operand_count() > 2 ? c.source(2) : c.u32(in_memory(fragment.extent()).column);
    const Value wide_stride = c.resize(stride, c.type(base.value), true);
    line_bytes_ =
        element_bits_ < 8 ? c.shr_s(c.mul(wide_stride, element_bits_), 3) : c.mul(wide_stride, element_bits_ / 8);

    const Value lane = c.resize(c.special(ir::Special::Lane), c.type(base.value));
    const Value group = c.mul(offset(fragment.position(4, 0)), c.shr_u(lane, 2));
    const Value member = c.mul(offset(fragment.position(1, 0)), c.bit_and(lane, 3));
    first_ = c.add(base.value, c.add(group, member));
  }

  Value load(unsigned reg) const {
    const Type type = fragment_.tile().register_type();
    Value bits = c_.constant(type, 0);
    for (unsigned piece = 0; piece < pieces_; ++piece) {
      const Value loaded = c_.load(type, c_.guard(), address(reg, piece), access_);
      bits = c_.bit_or(bits, c_.shl(loaded, piece * element_bits_));
    }
    return bits;
  }

  void store(unsigned reg, Value bits) const {
    for (unsigned piece = 0; piece < pieces_; ++piece) {
      const Value to = address(reg, piece);
      c_.store(c_.guard(), to, c_.shr_u(bits, piece * element_bits_), access_);
    }
  }

 private:
  Position in_memory(Position at) const { return by_columns_ ? Position{at.column, at.row} : at; }

  Value offset(Position position) const {
    const Position at = in_memory(position);
    return c_.add(c_.mul(line_bytes_, at.row), at.column * element_bits_ / 8);
  }

  Value address(unsigned reg, unsigned piece) const {
    return c_.add(first_, offset(fragment_.position(0, reg * fragment_.tile().per_register() + piece)));
  }

  Context& c_;
  const Tiled& fragment_;
  bool by_columns_;
  unsigned element_bits_;
  unsigned pieces_;
  ir::Access access_;
  Value line_bytes_;
  Value first_;
};

}  // namespace

void lower_wmma_load(Context& c) {
  const Tiled fragment(c, c.choose<Fragment::Matrix>({{"a", Fragment::A}, {"b", Fragment::B}}, Fragment::C));
  expect_registers(c, 0, fragment.registers());
  gather_warp(c);
  const Stored stored(c, fragment, 1);
  const unsigned distinct = fragment.distinct_registers();
  std::vector<Value> registers(fragment.registers());
  for (unsigned reg = 0; reg < registers.size(); ++reg) {
    registers[reg] = reg < distinct ? stored.load(reg) : registers[reg - distinct];
  }
  c.set(0, registers);
}

void lower_wmma_store(Context& c) {
  const Tiled fragment(c, Fragment::D);
  expect_registers(c, 1, fragment.registers());
  gather_warp(c);
  const Stored stored(c, fragment, 0);
  unsigned reg = 0;
  for (const Value bits : c.sources(1)) stored.store(reg++, bits);
}

void lower_wmma_mma(Context& c) {
  const Tiled d(c, Fragment::D);
  expect_registers(c, 0, d.registers());
  gather_warp(c);
  std::vector<std::pair<Tiled, std::vector<Value>>> sources;
  for (const Fragment::Matrix matrix : {Fragment::A, Fragment::B, Fragment::C}) {
    const Tiled fragment(c, matrix);
    expect_registers(c, 1 + matrix, fragment.registers());
    sources.emplace_back(fragment, c.sources(1 + matrix));
  }
  if (sources[0].first.tile().matrix == Fragment::B) std::swap(sources[0], sources[1]);

  std::vector<Value> results;
  for (unsigned row = 0; row < d.down(); ++row) {
    for (unsigned column = 0; column < d.across(); ++column) {
      std::vector<Value> args;
      for (const auto& [fragment, registers] : sources) {
        for (const Value reg : fragment.share(registers, row, column)) args.push_back(reg);
      }
      for (const Value reg : multiply(c, d.tile().shape, std::move(args))) results.push_back(reg);
    }
  }
  c.set(0, results);
}

}  // namespace softwarp::lower
