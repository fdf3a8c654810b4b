#include "exec/tensor/instruction_descriptor.hpp"

#include <optional>

#include "support/error.hpp"

namespace softwarp::exec {
namespace {

using ir::Encoding;
using ir::ProductKind;

std::optional<Encoding> narrow_encoding(unsigned code, bool in_tmem) {
  switch (code) {
    case 0: return Encoding::E4M3;
    case 1: return Encoding::E5M2;
    case 3: return in_tmem ? Encoding::E2M3 : Encoding::PaddedE2M3;
    case 4: return in_tmem ? Encoding::E3M2 : Encoding::PaddedE3M2;
    case 5: return in_tmem ? Encoding::E2M1 : Encoding::PaddedE2M1;
    default: return std::nullopt;
  }
}

std::optional<Encoding> factor_encoding(ProductKind kind, unsigned code, bool in_tmem) {
  if (kind == ProductKind::F8F6F4 || kind == ProductKind::MxF8F6F4) return narrow_encoding(code, in_tmem);
  if (kind == ProductKind::F16 && code < 2) return code == 0 ? Encoding::F16 : Encoding::BF16;
  if (kind == ProductKind::I8 && code < 2) return code == 0 ? Encoding::U8 : Encoding::S8;
  if (kind == ProductKind::TF32 && code == 2) return Encoding::TF32;
  if (kind >= ProductKind::MxF4 && code == 1) return Encoding::PackedE2M1;
  return std::nullopt;
}

std::optional<Encoding> sum_encoding(ProductKind kind, unsigned code) {
  if (kind >= ProductKind::MxF8F6F4) return Encoding::F32;
  if (kind == ProductKind::I8) return code == 2 ? std::optional(Encoding::S32) : std::nullopt;
  if (code == 0 && kind != ProductKind::TF32) return Encoding::F16;
  return code == 1 ? std::optional(Encoding::F32) : std::nullopt;
}

bool is_shape(unsigned m, unsigned n, const ir::TmemProductUse& use) {
  if (use.is_weight_stationary)
    return (m == 32 || m == 64 || m == 128) && (n == 64 || n == 128 || (n == 256 && !use.is_sparse));
  const unsigned blocks = use.is_for_pair ? 2 : 1;
  if (n == 0 || n > 256 || n % (8 * blocks) != 0) return false;
  return m == 128 * blocks || (m == 64 * blocks && !use.shifts_a);
}

}  // namespace

InstructionDescriptor::InstructionDescriptor(uint32_t bits, const ir::TmemProductUse& use) {
  const auto field = [&](unsigned first, unsigned count) { return bits >> first & ((1U << count) - 1); };
  const auto require = [&](bool holds, std::string_view what) {
    if (!holds) fail(Failure::IllegalInstruction, "the instruction descriptor {:#010x} has {}", bits, what);
  };
  const std::optional<Encoding> a = factor_encoding(use.kind, field(7, 3), use.a_in_tmem);
  const std::optional<Encoding> b = factor_encoding(use.kind, field(10, 3), false);
  const std::optional<Encoding> d = sum_encoding(use.kind, field(4, 2));
  require(a.has_value(), "a type of A that this .kind lacks");
  require(b.has_value(), "a type of B that this .kind lacks");
  require(d.has_value(), "a type of D that this .kind lacks");
  require(field(2, 1) == use.is_sparse, "a sparsity bit that contradicts the instruction");
  form = ir::ProductForm{*a, *b, *d, *d};
  form.saturates = field(3, 1);
  form.sparse = use.is_sparse;
  form.k = (use.is_sparse ? 512 : 256) / ir::encoded_bits(form.a);

  m = field(24, 5) * 16;
  n = field(17, 6) * 8;
  if (!is_shape(m, n, use)) require(false, fmt::format("the shape {} x {}, which this instruction lacks", m, n));
  negates = field(13, 1) != field(14, 1);
  a_transposed = field(15, 1);
  b_transposed = field(16, 1);
  require(form.a != Encoding::PackedE2M1 || !(a_transposed || b_transposed),
          "a transposed matrix, which this .kind lacks");
  require(!b_transposed || n * ir::encoded_bits(form.b) % (use.is_for_pair ? 256 : 128) == 0,
          "an N that does not fill 16 bytes of a transposed B in each block");
  if (use.scale_blocks == 0) {
    metadata_column = field(0, 2);
    return;
  }

  if (form.a == Encoding::PackedE2M1 && field(31, 1))
    fail(Failure::Unsupported, "tcgen05.mma with K = 96, which needs sm_103a, is not supported");
  form.scale = field(23, 1) ? Encoding::UE8M0 : Encoding::UE4M3;
  form.scale_blocks = use.scale_blocks;
  require(form.scale == Encoding::UE8M0 || use.kind == ProductKind::MxF4NvF4, "a type of scales that this .kind lacks");
  a_scale_byte = field(29, 2);
  b_scale_byte = field(4, 2);
  require(a_scale_byte % use.scale_blocks == 0 && b_scale_byte % use.scale_blocks == 0,
          "a scale factor ID that is not aligned to the number of scales");
}

}  // namespace softwarp::exec
