// tcgen05.mma. Each 16 lanes of a block's tensor memory hold one band of D, and with it that band's share of every
// other operand that is there.
#include <algorithm>

#include "exec/tensor/fragments.hpp"
#include "exec/tensor/instruction_descriptor.hpp"
#include "exec/tensor/operands.hpp"
#include "exec/tensor/shared_matrix.hpp"
#include "exec/tensor/tmem.hpp"

namespace softwarp::exec {
namespace {

using Use = ir::TmemProductUse;

constexpr unsigned kQuarter = Tmem::kQuarterLanes;
constexpr unsigned kColumnsOfA = 8;
constexpr unsigned kMaxScaleBlocks = 4;

// Where a band lies.
struct Placement {
  unsigned lane;
  unsigned row;     // among the block's
  unsigned column;  // of B
};

// The zero-column mask descriptor of .ws.
class ZeroColumns {
 public:
  explicit ZeroColumns(uint64_t bits) : bits_(bits) {}

  unsigned shift() const { return bits_ >> 56 & 63; }

  // Each part of N has a mask of its own, in which spans of used and of zeroed columns take turns.
  bool zeroes(unsigned part, unsigned column) const {
    if (!(bits_ >> 39 & 1)) return false;
    const unsigned zeroed = (bits_ >> 40 & 255) + 1;
    const unsigned used = (bits_ >> 48 & 255) + 1;
    const unsigned start = (bits_ >> 8 * part & 255) + (bits_ >> (32 + part) & 1 ? used : 0);
    return (start + column) % (used + zeroed) >= used;
  }

 private:
  uint64_t bits_;
};

class Product final : public AsyncOperation {
 public:
  Product(const RoutineCall& call, unsigned lane)
      : use_(constant_operand<Use>(call)),
        shape_(call.args[Use::kInstruction].b32[lane], use_),
        blocks_(cta_group(*call.warp.block, use_.is_for_pair)),
        rows_(shape_.m / blocks_.size()),
        d_(call.args[Use::kD].b32[lane]),
        a_(tmem_column(call.args[Use::kA].b64[lane])),
        metadata_(tmem_column(call.args[Use::kMetadata].b32[lane]) + shape_.metadata_column),
        a_scales_(tmem_column(call.args[Use::kScalesOfA].b32[lane])),
        b_scales_(tmem_column(call.args[Use::kScalesOfB].b32[lane])),
        zero_columns_(call.args[Use::kZeroColumns].b64[lane]),
        weight_(call.args[Use::kAddsD].b1 >> lane & 1 ? 1.0F / float(1 << use_.d_halvings) : 0),
        b_layout_(SharedLayout::of_tcgen05(call.args[Use::kB].b64[lane], shape_.b_transposed)) {
    if (!use_.a_in_tmem) a_layout_ = SharedLayout::of_tcgen05(call.args[Use::kA].b64[lane], shape_.a_transposed);
    for (size_t i = 0; i < 4 * blocks_.size(); ++i) disabled_[i] = call.args[Use::kDisabledLanes + i].b32[lane];
    if (tmem_lane(d_) != 0 && !(uses_half_the_lanes() && tmem_lane(d_) == kBandRows))
      fail(Failure::IllegalAddress, "a D of this shape cannot start at lane {} of tensor memory", tmem_lane(d_));
  }

  // Checks the operands in tensor memory, and tells each block's what is to come.
  void claim(const Issuer& by) const {
    const uint8_t bands = uses_half_the_lanes() ? 0x55 << tmem_lane(d_) / kBandRows : TmemRegion::kAllBands;
    const TmemRegion d{tmem_column(d_), columns(), bands};
    for (const Block* block : blocks_) {
      Tmem& tmem = Tmem::of(*block);
      const auto read = [&](const TmemRegion& region, std::string_view what) {
        tmem.require(region, what);
        tmem.note_read(*by.warp, by.lanes, region, AsyncKind::TensorStore);
      };
      read(d, "D");
      if (use_.a_in_tmem) read({a_, kColumnsOfA, bands}, "A");
      if (use_.is_sparse) read({metadata_, has_wide_metadata() ? 2U : 1U, bands}, "the metadata");
      if (use_.scale_blocks != 0) {
        read({a_scales_, rows_ / kQuarter}, "the matrix of A's scales");
        read({b_scales_, (columns() + kQuarter - 1) / kQuarter}, "the matrix of B's scales");
      }
      tmem.begin_write(by, d);
    }
  }

  void perform() override {
    Panels& panels = scratch_panels();
    decode_b(panels.b);
    for (size_t index = 0; index < blocks_.size(); ++index) {
      Tmem& tmem = Tmem::of(*blocks_[index]);
      decode_a(*blocks_[index], tmem, panels.a);
      for (unsigned band = 0; band < band_count(); ++band) {
        const Placement at = placement(band);
        multiply_band(tmem, panels, at, use_.a_in_tmem ? band * kBandRows : at.row,
                      disabled_[4 * index + at.lane / 32] >> at.lane % 32 & 0xffff);
      }
      for (unsigned lane = 0; use_.shifts_a && lane < Tmem::kLanes; lane += kQuarter) shift_quarter(tmem, lane, a_);
      tmem.end_write(issuer);
    }
  }

  void list_ranges(std::vector<ByteRange>& ranges) const override {
    for (const Block* block : blocks_) {
      if (!use_.a_in_tmem) shared_a(*block).list_ranges(ranges);
      shared_b(*block).list_ranges(ranges);
    }
  }

 private:
  // With fewer than 128 rows, either each quarter of the lanes is half used, or N is dealt out to fill them.
  bool uses_half_the_lanes() const {
    return rows_ == 64 && !use_.is_weight_stationary && (!use_.is_for_pair || use_.is_sparse);
  }
  unsigned band_count() const { return (uses_half_the_lanes() ? rows_ : Tmem::kLanes) / kBandRows; }
  unsigned columns() const { return uses_half_the_lanes() ? shape_.n : shape_.n * rows_ / Tmem::kLanes; }
  bool has_wide_metadata() const { return ir::encoded_bits(shape_.form.a) <= 8; }

  Placement placement(unsigned band) const {
    if (uses_half_the_lanes()) return {band * kQuarter + tmem_lane(d_), band * kBandRows, 0};
    const unsigned lane = band * kBandRows;
    return {lane, lane % rows_, lane / rows_ * columns()};
  }

  SharedMatrix shared_a(const Block& block) const {
    return {block.shared, a_layout_, shape_.form.a, 0, rows_, shape_.form.stored_depth()};
  }

  // Each block of a pair holds half of the columns.
  SharedMatrix shared_b(const Block& block) const {
    const unsigned unit = shape_.b_transposed && ir::encoded_bits(shape_.form.b) == 8 ? 16 : 8;
    const auto count = unsigned(shape_.n / blocks_.size() + (zero_columns_.shift() + unit - 1) / unit * unit);
    return {block.shared, b_layout_, shape_.form.b, 0, count, shape_.form.k};
  }

  void decode_a(const Block& block, const Tmem& tmem, Panel& panel) const {
    panel.reshape(use_.a_in_tmem ? band_count() * kBandRows : rows_, shape_.form.stored_depth());
    if (!use_.a_in_tmem) shared_a(block).decode(panel);
    for (unsigned row = 0; use_.a_in_tmem && row < band_count() * kBandRows; row += Panel::kStripWidth) {
      uint32_t strip[Panel::kStripWidth][kColumnsOfA];
      const unsigned lane = placement(row / kBandRows).lane + row % kBandRows;
      for (unsigned i = 0; i < Panel::kStripWidth; ++i) std::copy_n(tmem.cell(lane + i, a_), kColumnsOfA, strip[i]);
      panel.set_strip(row, shape_.form.a, strip);
    }
    if (shape_.negates) panel.negate();
  }

  void decode_b(Panel& panel) const {
    const unsigned share = shared_b(*blocks_[0]).count;
    panel.reshape(share * blocks_.size(), shape_.form.k);
    for (size_t index = 0; index < blocks_.size(); ++index) shared_b(*blocks_[index]).decode(panel, index * share);
    for (unsigned n = 0; use_.is_weight_stationary && n < shape_.n; ++n) {
      if (!zero_columns_.zeroes(n / columns(), n % columns())) continue;
      for (unsigned k = 0; k < panel.depth(); ++k) panel.at(k, n + zero_columns_.shift()) = 0;
    }
  }

  // Its words are those that the lanes of an mma.sp would hold.
  void find_sparse_places(const Tmem& tmem, unsigned first_lane, SparsePlaces& places) const {
    uint32_t words[kWarpSize] = {};
    for (unsigned row = 0; row < kBandRows; ++row) {
      const uint32_t* cells = tmem.cell(first_lane + row, metadata_);
      words[row % 8 * 4 + row / 8] = cells[0];
      if (has_wide_metadata()) words[row % 8 * 4 + row / 8 + 2] = cells[1];
    }
    find_places(shape_.form, words, places);
  }

  // Every quarter of the lanes has a copy of the scales that it needs, 32 to a column.
  Factor decode_scales(const Tmem& tmem, unsigned lane, unsigned column, unsigned byte, unsigned first, unsigned count,
                       float* scales) const {
    for (unsigned i = first; i < first + count; ++i) {
      const uint32_t word = *tmem.cell(lane / kQuarter * kQuarter + i % kQuarter, column + i / kQuarter);
      for (unsigned block = 0; block < use_.scale_blocks; ++block)
        scales[block * count + i - first] = decode_byte(shape_.form.scale, word >> 8 * (byte + block));
    }
    return {scales, count};
  }

  void multiply_band(const Tmem& tmem, const Panels& panels, Placement at, unsigned a_row, Mask disabled_rows) const {
    Band band{panels.a.factor().from(0, a_row),
              panels.b.factor().from(0, at.column + zero_columns_.shift()),
              shape_.form.stored_depth(),
              columns(),
              tmem.cell(at.lane, tmem_column(d_)),
              Tmem::kPitch,
              weight_};
    SparsePlaces places;
    if (use_.is_sparse) {
      find_sparse_places(tmem, at.lane, places);
      band.places = places;
    }
    float a_scales[kMaxScaleBlocks * kBandRows];
    float b_scales[kMaxScaleBlocks * kMaxBandColumns];
    if (use_.scale_blocks != 0) {
      band.a_scales = decode_scales(tmem, at.lane, a_scales_, shape_.a_scale_byte, at.row, kBandRows, a_scales);
      band.b_scales = decode_scales(tmem, at.lane, b_scales_, shape_.b_scale_byte, 0, columns(), b_scales);
    }
    uint32_t kept[kBandRows][kMaxBandColumns];
    for (const unsigned row : LanesOf(disabled_rows)) std::copy_n(band.row(row), band.columns, kept[row]);
    multiply(shape_.form, band);
    for (const unsigned row : LanesOf(disabled_rows)) std::copy_n(kept[row], band.columns, band.row(row));
  }

  Use use_;
  InstructionDescriptor shape_;
  std::vector<Block*> blocks_;
  unsigned rows_;  // in each block
  uint32_t d_;     // an address; the next four are columns
  uint32_t a_;
  uint32_t metadata_;
  uint32_t a_scales_;
  uint32_t b_scales_;
  ZeroColumns zero_columns_;
  float weight_;
  SharedLayout a_layout_;
  SharedLayout b_layout_;
  uint32_t disabled_[8] = {};
};

}  // namespace

void start_tmem_product(const RoutineCall& call) {
  AsyncQueue& queue = call.warp.block->cluster->async();
  for (const unsigned lane : LanesOf(call.mask)) {
    auto product = std::make_unique<Product>(call, lane);
    product->claim(queue.upcoming_issuer(call.warp, 1U << lane, AsyncKind::TensorCore));
    queue.issue(call.warp, 1U << lane, AsyncKind::TensorCore, std::move(product));
  }
}

}  // namespace softwarp::exec
