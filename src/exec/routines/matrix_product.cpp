// The forms of mma that are no Op::Mma: narrow floats, block scaling, and sums as Hopper makes them.
#include "exec/tensor/fragments.hpp"
#include "exec/tensor/operands.hpp"
#include "ir/mma_layout.hpp"

namespace softwarp::exec {
namespace {

using ir::kMmaColumns;

constexpr unsigned kMaxScaleBlocks = 4;

unsigned register_count(unsigned elements, ir::Encoding encoding) {
  return elements * ir::encoded_bits(encoding) / (32 * kWarpSize);
}

Factor decode_scales(const ir::ProductForm& form, const Lanes& words, unsigned count, float* scales) {
  for (unsigned block = 0; block < form.scale_blocks; ++block) {
    for (unsigned i = 0; i < count; ++i)
      scales[block * count + i] = decode_byte(form.scale, words.b32[i % 8 * 4 + i / 8] >> 8 * block);
  }
  return {scales, count};
}

}  // namespace

void multiply_fragments(const RoutineCall& call) {
  const auto form = constant_operand<ir::ProductForm>(call);
  const unsigned a_count = register_count(kBandRows * form.stored_depth(), form.a);
  const unsigned b_count = register_count(kMmaColumns * form.k, form.b);
  const unsigned c_count = register_count(kBandRows * kMmaColumns, form.c);
  const Lanes* a = call.args + 1;
  const Lanes* b = a + a_count;
  const Lanes* c = b + b_count;
  const Lanes* rest = c + c_count;

  Panels& panels = scratch_panels();
  RowsOfA(a, a_count).decode(form.a, panels.a);
  decode_columns(b, b_count, form.b, panels.b);
  alignas(32) uint32_t sums[kBandRows * kMmaColumns];
  SumRegisters{sums, kMmaColumns, form.c == ir::Encoding::F16, 0, c_count}.put(c, kAllLanes);
  Band band{panels.a.factor(), panels.b.factor(), form.stored_depth(), kMmaColumns, sums, kMmaColumns};

  SparsePlaces places;
  if (form.sparse) {
    find_places(form, rest++->b32, places);
    band.places = places;
  }
  float a_scales[kMaxScaleBlocks * kBandRows];
  float b_scales[kMaxScaleBlocks * kMmaColumns];
  if (form.scale_blocks != 0) {
    band.a_scales = decode_scales(form, rest[0], kBandRows, a_scales);
    band.b_scales = decode_scales(form, rest[1], kMmaColumns, b_scales);
  }
  multiply(form, band);
  const unsigned d_count = register_count(kBandRows * kMmaColumns, form.d);
  SumRegisters{sums, kMmaColumns, form.d == ir::Encoding::F16, 0, d_count}.fetch(call.results);
}

}  // namespace softwarp::exec
