// Blackwell's mma with a .kind, and its ldmatrix and stmatrix of bytes.
#include "lower/matrix.hpp"

namespace softwarp::lower {
namespace {

constexpr ir::Access kSharedByte{.space = ir::Space::Shared, .bytes = 1};

// The scales from the selected byte on, moved from the selected lanes to the first of each four.
Value select_scales(Context& c, size_t index, unsigned holders) {
  const std::vector<Value> selectors = c.sources(index + 1);
  const Value lane = c.special(ir::Special::Lane);
  const Value from =
      c.add(c.bit_and(lane, ~3U | (holders - 1)), c.bit_and(c.mul(c.resize(selectors[1], Type::B32), holders), 3));
  return c.shr_u(c.op(Op::Permute, {c.source(index), from}), c.shl(c.bit_and(c.resize(selectors[0], Type::B32), 3), 3));
}

// Element `index` of the row at this address, where 16 elements are packed.
Value load_element(Context& c, Value row, Value index, unsigned bits) {
  const Value position = c.mul(index, bits);
  const Value address = c.add(row, c.shr_u(position, 3));
  Value bytes = c.load(Type::B32, c.guard(), address, kSharedByte);
  if (bits == 6) {
    const Value straddles = c.lt_u(c.u32(2), c.bit_and(position, 7));
    bytes = c.bit_or(bytes, c.shl(c.load(Type::B32, straddles, c.add(address, 1), kSharedByte), 8));
  }
  return c.bit_and(c.shr_u(bytes, c.bit_and(position, 7)), (1U << bits) - 1);
}

}  // namespace

void lower_narrow_mma(Context& c) {
  const auto factor = [&](size_t index) {
    return c.has("kind::mxf4") || c.has("kind::mxf4nvf4") ? ir::Encoding::PackedE2M1 : encoding_of(c.ptx_type(index));
  };
  ir::ProductForm form{factor(1), factor(2), encoding_of(c.ptx_type(3)), encoding_of(c.ptx_type())};
  form.k = matrix_sizes(c).k;
  form.sparse = c.has("sp::ordered_metadata");
  form.scale_blocks = scale_blocks(c);

  gather_warp(c);
  std::vector<Value> args;
  for (size_t index = 1; index < (form.sparse ? 5 : 4); ++index) {
    for (const Value reg : c.sources(index)) args.push_back(reg);
  }
  if (form.scale_blocks != 0) {
    form.scale = encoding_of(c.ptx_type(4));
    args.push_back(select_scales(c, c.operand_count() - 4, 2));
    args.push_back(select_scales(c, c.operand_count() - 2, 1));
  }
  c.set(0, multiply(c, form, std::move(args)));
}

// A lane gets four elements of one row, or under .trans, two columns of four rows.
void lower_byte_ldmatrix(Context& c) {
  const bool is_transposed = c.has("trans");
  const unsigned count = c.spelling().vector_length * (is_transposed ? 2 : 1);
  expect_registers(c, 0, count);
  gather_warp(c);
  const unsigned bits = c.choose({{"b4x16_p64", 4U}, {"b6x16_p32", 6U}}, 8U);
  const Value rows = c.shared_address(1);
  const Value lane = c.special(ir::Special::Lane);
  const Value quad = c.shr_u(lane, 2);
  std::vector<Value> registers(count, c.u32(0));
  for (unsigned r = 0; r < count; ++r) {
    for (unsigned byte = 0; byte < 4; ++byte) {
      const Value among_16 = c.add(c.shl(c.bit_and(lane, 3), 2), byte);
      const Value row = c.op(Op::Permute, {rows, is_transposed ? c.add(among_16, r / 2 * 16) : c.add(quad, r * 8)});
      const Value element = load_element(c, row, is_transposed ? c.add(quad, r % 2 * 8) : among_16, bits);
      registers[r] = c.bit_or(registers[r], c.shl(element, 8 * byte));
    }
  }
  c.set(0, registers);
}

// A lane gives two columns of two rows.
void lower_byte_stmatrix(Context& c) {
  gather_warp(c);
  const Value rows = c.shared_address(0);
  const Value lane = c.special(ir::Special::Lane);
  const std::vector<Value> registers = c.sources(1);
  for (unsigned r = 0; r < registers.size(); ++r) {
    for (unsigned byte = 0; byte < 4; ++byte) {
      const Value row = c.op(Op::Permute, {rows, c.add(c.shl(c.bit_and(lane, 3), 1), r * 8 + byte % 2)});
      c.store(c.guard(), c.add(row, c.add(c.shr_u(lane, 2), byte / 2 * 8)), c.shr_u(registers[r], 8 * byte),
              kSharedByte);
    }
  }
}

}  // namespace softwarp::lower
