#include "exec/tensor/fragments.hpp"

#include <cstring>

#include "ir/mma_layout.hpp"

namespace softwarp::exec {
namespace {

// Four neighbouring lanes share a row of A, C or D, or a column of B.
constexpr unsigned kQuad = 4;
constexpr unsigned kQuads = kWarpSize / kQuad;

using Quad [[gnu::vector_size(16)]] = uint32_t;

Quad load(const uint32_t* words) {
  Quad quad;
  std::memcpy(&quad, words, sizeof quad);
  return quad;
}

void store(uint32_t* words, Quad quad) { std::memcpy(words, &quad, sizeof quad); }

// Two elements of a lane are neighbours in a row. The pairs go down a tile of 16 x 8, and then on to the next tile.
uint32_t* corner_of_pair(const SumRegisters& run, size_t pair) {
  return run.sums + pair % 2 * 8 * run.pitch + pair / 2 * 8;
}

uint32_t& sum_of(const SumRegisters& run, size_t element, size_t lane) {
  return corner_of_pair(run, element / 2)[lane / kQuad * run.pitch + lane % kQuad * 2 + element % 2];
}

bool has_whole_pairs(const SumRegisters& run) { return !run.is_half && run.first % 2 == 0 && run.count % 2 == 0; }

template <ir::Element like>
void find_places_like(const ir::ProductForm& form, const uint32_t* metadata, SparsePlaces& places) {
  const ir::MmaShape shape{.m = kBandRows, .k = form.k, .a = like, .sparse = true, .selector = form.selector};
  for (unsigned k = 0; k < form.stored_depth(); ++k) {
    for (unsigned row = 0; row < kBandRows; ++row) places[k][row] = ir::sparse_column(shape, metadata, {row, k});
  }
}

}  // namespace

RowsOfA::RowsOfA(const Lanes* registers, unsigned count) {
  for (size_t r = 0; r < count; ++r) {
    for (size_t quad = 0; quad < kQuads; ++quad)
      store(&words[r % 2 * 8 + quad][r / 2 * kQuad], load(&registers[r].b32[quad * kQuad]));
  }
}

void RowsOfA::decode(ir::Encoding encoding, Panel& panel) const {
  panel.reshape(kBandRows, sizeof words[0] * 8 / ir::encoded_bits(encoding));
  for (unsigned row = 0; row < kBandRows; row += Panel::kStripWidth) panel.set_strip(row, encoding, words[row]);
}

void decode_columns(const Lanes* registers, unsigned count, ir::Encoding encoding, Panel& panel) {
  const size_t length = size_t{std::max(count, 2U)} * kQuad;
  uint32_t words[kQuads * 4 * kQuad] = {};
  for (size_t r = 0; r < count; ++r) {
    for (size_t quad = 0; quad < kQuads; ++quad)
      store(&words[quad * length + r * kQuad], load(&registers[r].b32[quad * kQuad]));
  }
  panel.reshape(kQuads, length * 32 / ir::encoded_bits(encoding));
  panel.set_strip(0, encoding, words);
}

void SumRegisters::put(const Lanes* registers, Mask lanes) const {
  if (lanes == kAllLanes && has_whole_pairs(*this)) {
    for (size_t r = 0; r < count; r += 2) {
      uint32_t* row = corner_of_pair(*this, (first + r) / 2);
      for (size_t lane = 0; lane < kWarpSize; lane += kQuad, row += pitch) {
        const Quad even = load(&registers[r].b32[lane]);
        const Quad odd = load(&registers[r + 1].b32[lane]);
        store(row, __builtin_shufflevector(even, odd, 0, 4, 1, 5));
        store(row + kQuad, __builtin_shufflevector(even, odd, 2, 6, 3, 7));
      }
    }
    return;
  }
  for (size_t r = 0; r < count; ++r) {
    for (const unsigned lane : LanesOf(lanes)) {
      const uint32_t word = registers[r].b32[lane];
      if (is_half) {
        sum_of(*this, 2 * (first + r), lane) = word & 0xffff;
        sum_of(*this, 2 * (first + r) + 1, lane) = word >> 16;
      } else {
        sum_of(*this, first + r, lane) = word;
      }
    }
  }
}

void SumRegisters::fetch(Lanes* registers) const {
  if (has_whole_pairs(*this)) {
    for (size_t r = 0; r < count; r += 2) {
      const uint32_t* row = corner_of_pair(*this, (first + r) / 2);
      for (size_t lane = 0; lane < kWarpSize; lane += kQuad, row += pitch) {
        const Quad left = load(row);
        const Quad right = load(row + kQuad);
        store(&registers[r].b32[lane], __builtin_shufflevector(left, right, 0, 2, 4, 6));
        store(&registers[r + 1].b32[lane], __builtin_shufflevector(left, right, 1, 3, 5, 7));
      }
    }
    return;
  }
  for (size_t r = 0; r < count; ++r) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const uint32_t* sum = &sum_of(*this, (first + r) << is_half, lane);
      registers[r].b32[lane] = is_half ? sum[0] | sum[1] << 16 : sum[0];
    }
  }
}

void find_places(const ir::ProductForm& form, const uint32_t* metadata, SparsePlaces& places) {
  switch (ir::encoded_bits(form.a)) {
    case 32: return find_places_like<ir::Element::TF32>(form, metadata, places);
    case 16: return find_places_like<ir::Element::F16>(form, metadata, places);
    case 8: return find_places_like<ir::Element::U8>(form, metadata, places);
    default: return find_places_like<ir::Element::U4>(form, metadata, places);
  }
}

}  // namespace softwarp::exec
