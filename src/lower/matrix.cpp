// mma, ldmatrix, stmatrix and movmatrix.
#include "lower/matrix.hpp"

#include <algorithm>
#include <cstdio>

#include "ir/routines.hpp"
#include "lower/floats.hpp"

namespace softwarp::lower {
namespace {

using ir::Element;
using ir::Fragment;

Element element_of(ptx::Type type) {
  switch (type) {
    case ptx::Type::F16: return Element::F16;
    case ptx::Type::BF16: return Element::BF16;
    case ptx::Type::TF32: return Element::TF32;
    case ptx::Type::F32: return Element::F32;
    case ptx::Type::F64: return Element::F64;
    case ptx::Type::E4M3: return Element::E4M3;
    case ptx::Type::E5M2: return Element::E5M2;
    case ptx::Type::S8: return Element::S8;
    case ptx::Type::U8: return Element::U8;
    case ptx::Type::S4: return Element::S4;
    case ptx::Type::U4: return Element::U4;
    case ptx::Type::B1: return Element::B1;
    default: return Element::S32;
  }
}

ir::Encoding float_encoding(Element element) {
  switch (element) {
    case Element::F16: return ir::Encoding::F16;
    case Element::BF16: return ir::Encoding::BF16;
    case Element::TF32: return ir::Encoding::TF32;
    case Element::E4M3: return ir::Encoding::E4M3;
    case Element::E5M2: return ir::Encoding::E5M2;
    default: return ir::Encoding::F32;
  }
}

std::vector<Value> emit_mma(Context& c, ir::MmaShape shape, std::vector<Value> args) {
  const Fragment d{shape, Fragment::D};
  return c.emit(Op::Mma, std::vector(d.registers(), d.register_type()), std::move(args), shape);
}

// Hopper has no tensor core for m8n8k4. It sums the products in binary32 as Op::Mma does, but adds C last.
std::vector<Value> multiply_then_add(Context& c, ir::MmaShape shape, std::vector<Value> args) {
  constexpr size_t kFactors = 4;
  std::vector<Value> only_factors = args;
  std::fill(only_factors.begin() + kFactors, only_factors.end(), c.u32(0));
  std::fill_n(args.begin(), kFactors, c.u32(0));
  std::vector<Value> sums = emit_mma(c, shape, std::move(only_factors));
  const std::vector<Value> addends = emit_mma(c, shape, std::move(args));
  for (size_t i = 0; i < sums.size(); ++i) sums[i] = Floats(c).add(sums[i], addends[i]);
  return sums;
}

// An 8 x 8 matrix of 16-bit elements lies in one register, with four lanes to a row.
Value transpose(Context& c, Value matrix) {
  const Value lane = c.special(ir::Special::Lane);
  const Value holder = c.bit_or(c.shl(c.bit_and(lane, 3), 3), c.shr_u(lane, 3));
  const Value upper = c.op(Op::Permute, {matrix, holder});
  const Value lower = c.op(Op::Permute, {matrix, c.add(holder, 4)});
  const Value is_even_row = c.eq(c.bit_and(lane, 4), 0);
  return c.op(Op::Prmt, {upper, lower, c.select(is_even_row, c.u32(0x5410), c.u32(0x7632))});
}

// Where a lane's word of a matrix lies, when each lane gives the address of one row.
Value word_address(Context& c, Value rows, unsigned matrix) {
  const Value lane = c.special(ir::Special::Lane);
  const Value row = c.op(Op::Permute, {rows, c.add(c.shr_u(lane, 2), matrix * 8)});
  return c.add(row, c.shl(c.bit_and(lane, 3), 2));
}

constexpr ir::Access kSharedWord{.space = ir::Space::Shared, .bytes = 4};

}  // namespace

MatrixSizes matrix_sizes(const Context& c) {
  MatrixSizes sizes;
  for (const std::string_view suffix : c.spelling().suffixes) {
    if (std::sscanf(std::string(suffix).c_str(), "m%un%uk%u", &sizes.m, &sizes.n, &sizes.k) == 3) break;
  }
  return sizes;
}

ir::MmaShape mma_options(const Context& c) {
  // wmma's loads and stores name one type, and its products of f16 only those of D and C.
  const std::vector<ptx::Type>& types = c.spelling().types;
  ir::MmaShape shape;
  shape.d = element_of(types.front());
  shape.c = element_of(types.back());
  if (types.size() != 2) {
    shape.a = element_of(types[types.size() == 4 ? 1 : 0]);
    shape.b = element_of(types[types.size() == 4 ? 2 : 0]);
  }
  shape.saturates = c.has("satfinite");
  shape.exclusive_or = c.has("xor");
  shape.rounding = c.rounding();
  return shape;
}

void gather_warp(Context& c) {
  c.branch_on_guard();
  c.op(Op::Sync, {c.u32(UINT32_MAX), c.u32(0), c.u32(0)}, ir::Collective::Align);
}

void expect_registers(const Context& c, size_t index, unsigned count) {
  if (c.length(index) != count) c.invalid(index, fmt::format("this fragment takes {} registers", count));
}

ir::Encoding encoding_of(ptx::Type type) {
  switch (type) {
    case ptx::Type::E2M1: return ir::Encoding::E2M1;
    case ptx::Type::E2M3: return ir::Encoding::E2M3;
    case ptx::Type::E3M2: return ir::Encoding::E3M2;
    case ptx::Type::UE4M3: return ir::Encoding::UE4M3;
    case ptx::Type::UE8M0: return ir::Encoding::UE8M0;
    case ptx::Type::S8: return ir::Encoding::S8;
    case ptx::Type::U8: return ir::Encoding::U8;
    case ptx::Type::B1: return ir::Encoding::B1;
    case ptx::Type::S32: return ir::Encoding::S32;
    default: return float_encoding(element_of(type));
  }
}

unsigned scale_blocks(const Context& c) {
  if (!c.has("block_scale")) return 0;
  return c.choose({{"kind::mxf8f6f4", 1U}, {"scale_vec::4X", 4U}, {"block16", 4U}}, 2U);
}

std::vector<Value> multiply(Context& c, ir::MmaShape shape, std::vector<Value> args) {
  if ((shape.d != Element::F32 && shape.d != Element::F16) || shape.saturates)
    return emit_mma(c, shape, std::move(args));
  const bool as_hopper = c.options().hopper_sums && !c.has("kind::f8f6f4");
  if (ir::product_count(shape) > 1)
    return (as_hopper && shape.d == Element::F32 ? multiply_then_add : emit_mma)(c, shape, std::move(args));
  // The routine gives Op::Mma's bits, and sooner where that has no steps of its own. But observers know only Op::Mma.
  const bool is_routine_faster = (shape.sparse || element_bits(shape.a) == 8) && !c.options().observed;
  if (!as_hopper && !is_routine_faster) return emit_mma(c, shape, std::move(args));
  ir::ProductForm form{float_encoding(shape.a), float_encoding(shape.b), float_encoding(shape.c),
                       float_encoding(shape.d)};
  if (as_hopper) form.summing = c.opcode() == "wmma" ? ir::Summing::HopperWmma : ir::Summing::HopperMma;
  form.sparse = shape.sparse;
  form.selector = shape.selector;
  form.k = shape.k;
  return multiply(c, form, std::move(args));
}

std::vector<Value> multiply(Context& c, ir::ProductForm form, std::vector<Value> args) {
  args.insert(args.begin(), constant_operand(c, form));
  return c.routine(ir::RoutineId::MatrixProduct, std::vector(form.d == ir::Encoding::F16 ? 2 : 4, Type::B32),
                   std::move(args));
}

void lower_gathering(Context& c) { gather_warp(c); }

void lower_mma(Context& c) {
  const MatrixSizes sizes = matrix_sizes(c);
  ir::MmaShape shape = mma_options(c);
  shape.m = sizes.m;
  shape.k = sizes.k;
  std::vector<std::string_view> majors = c.spelling().suffixes;
  std::erase_if(majors, [](std::string_view suffix) { return suffix != "row" && suffix != "col"; });
  shape.a_by_columns = majors[0] == "col";
  shape.b_by_rows = majors[1] == "row";
  shape.sparse = c.operand_count() > 4;
  if (shape.sparse) shape.selector = c.immediate(5) % (4 / ir::metadata_lanes(shape));

  gather_warp(c);
  std::vector<Value> args;
  for (const Fragment::Matrix matrix : {Fragment::A, Fragment::B, Fragment::C}) {
    expect_registers(c, 1 + matrix, Fragment{shape, matrix}.registers());
    for (const Value reg : c.sources(1 + matrix)) args.push_back(reg);
  }
  if (shape.sparse) args.push_back(c.source(4));
  expect_registers(c, 0, Fragment{shape, Fragment::D}.registers());
  c.set(0, multiply(c, shape, std::move(args)));
}

void lower_ldmatrix(Context& c) {
  gather_warp(c);
  const Value rows = c.shared_address(1);
  std::vector<Value> matrices;
  for (unsigned index = 0; index < c.length(0); ++index) {
    const Value matrix = c.load(Type::B32, c.guard(), word_address(c, rows, index), kSharedWord);
    matrices.push_back(c.has("trans") ? transpose(c, matrix) : matrix);
  }
  c.set(0, matrices);
}

void lower_stmatrix(Context& c) {
  gather_warp(c);
  const Value rows = c.shared_address(0);
  unsigned index = 0;
  for (const Value matrix : c.sources(1)) {
    const Value address = word_address(c, rows, index++);
    c.store(c.guard(), address, c.has("trans") ? transpose(c, matrix) : matrix, kSharedWord);
  }
}

void lower_movmatrix(Context& c) {
  gather_warp(c);
  c.set(0, transpose(c, c.source(1)));
}

}  // namespace softwarp::lower
