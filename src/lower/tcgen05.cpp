// Blackwell's tensor memory, and the products in it.
#include <algorithm>

#include "ir/routines.hpp"
#include "lower/cluster.hpp"
#include "lower/floats.hpp"
#include "lower/matrix.hpp"

namespace softwarp::lower {
namespace {

using ir::RoutineId;
using ir::TmemMoveShape;
using ir::TmemRequest;

Value tmem_address(Context& c, size_t index) {
  const ptx::Operand& base = c.operand(index).elements[0];
  if (base.kind != ptx::Operand::Kind::Register || bits(base.type) != 32)
    c.invalid(index, "an address in tensor memory must be in a register of 32 bits");
  return c.add(c.read_operand(base, ptx::Type::U32), c.operand(index).value.bits);
}

bool is_for_pair(const Context& c) { return c.has("cta_group::2"); }

Value manage(Context& c, TmemRequest request, Value columns, Value address) {
  return c.routine(RoutineId::ManageTmem, Type::B32, {columns, address}, uint32_t(request));
}

// Calls `move` with the operands for each piece of the registers.
void for_each_piece(Context& c, size_t registers, size_t address, auto move) {
  ir::TmemMove piece{c.choose<TmemMoveShape>({{"16x32bx2", TmemMoveShape::k16x32bx2},
                                              {"16x64b", TmemMoveShape::k16x64b},
                                              {"16x128b", TmemMoveShape::k16x128b},
                                              {"16x256b", TmemMoveShape::k16x256b}},
                                             TmemMoveShape::k32x32b),
                     c.has("pack::16b") || c.has("unpack::16b")};
  const unsigned count = c.spelling().vector_length * c.choose({{"16x128b", 2U}, {"16x256b", 4U}}, 1U);
  expect_registers(c, registers, count);
  if (piece.shape == TmemMoveShape::k16x32bx2) piece.split = c.immediate(address + 1) & 0xffff;
  piece.count = std::min(count, ir::kMaxResults);
  const Value start = tmem_address(c, address);
  for (unsigned first = 0; first < count; first += piece.count) {
    piece.first = first;
    move(piece, std::vector{constant_operand(c, piece), start});
  }
}

Value reduce(Context& c, Value a, Value b) {
  if (c.ptx_type() == ptx::Type::F32) return min_max(c, Floats(c), a, b, c.u32(0));
  if (c.ptx_type() == ptx::Type::S32) return c.has("min") ? c.min_s(a, b) : c.max_s(a, b);
  return c.has("min") ? c.min_u(a, b) : c.max_u(a, b);
}

ir::TmemProductUse product_use(const Context& c) {
  using enum ir::ProductKind;
  ir::TmemProductUse use;
  use.kind = c.choose({{"kind::tf32", TF32},
                       {"kind::i8", I8},
                       {"kind::f8f6f4", F8F6F4},
                       {"kind::mxf8f6f4", MxF8F6F4},
                       {"kind::mxf4", MxF4},
                       {"kind::mxf4nvf4", MxF4NvF4}},
                      F16);
  use.is_for_pair = is_for_pair(c);
  use.a_in_tmem = c.operand(1).kind == ptx::Operand::Kind::Address;
  use.is_sparse = c.has("sp");
  use.is_weight_stationary = c.has("ws");
  use.shifts_a = c.has("ashift");
  use.scale_blocks = scale_blocks(c);
  if (use.shifts_a && (c.has("collector::a::fill") || c.has("collector::a::use")))
    c.invalid("an A that is shifted cannot stay in the collector");
  return use;
}

}  // namespace

// It waits while there is no room. Then the whole warp may read the address.
void lower_tmem_allocate(Context& c) {
  gather_warp(c);
  const ir::Variable result = c.function().new_variable(Type::B32);
  const ir::BlockId again = c.function().new_block();
  const ir::BlockId done = c.function().new_block();
  c.jump(again);
  c.move_to(again);
  c.assign(result, manage(c, TmemRequest::Allocate, c.source(1), c.u32(0)));
  c.branch(c.eq(c.get(result), ir::kNoTmem), again, done);
  c.move_to(done);
  c.store(c.eq(c.special(ir::Special::Lane), 0), c.shared_address(0), c.get(result),
          {.space = ir::Space::Shared, .bytes = 4});
  c.op(Op::Sync, {c.u32(UINT32_MAX), c.u32(0), c.u32(0)}, ir::Collective::Meet);
}

void lower_tmem_free(Context& c) {
  gather_warp(c);
  manage(c, TmemRequest::Free, c.source(1), c.source(0));
}

void lower_tmem_relinquish(Context& c) {
  gather_warp(c);
  manage(c, TmemRequest::Relinquish, c.u32(0), c.u32(0));
}

void lower_tmem_load(Context& c) {
  for (const ptx::Operand& part : parts_of(c.operand(0))) {
    if (part.kind == ptx::Operand::Kind::Sink) c.invalid(0, "every destination must be a register");
  }
  gather_warp(c);
  std::vector<Value> values;
  for_each_piece(c, 0, c.has("red") ? 2 : 1, [&](ir::TmemMove piece, std::vector<Value> args) {
    for (const Value value : c.routine(RoutineId::LoadTmem, std::vector(piece.count, Type::B32), std::move(args)))
      values.push_back(value);
  });
  c.set(0, values);
  if (!c.has("red")) return;
  Value extreme = values[0];
  for (const Value value : std::span(values).subspan(1)) extreme = reduce(c, extreme, value);
  c.set(1, extreme);
}

void lower_tmem_store(Context& c) {
  gather_warp(c);
  const std::vector<Value> values = c.sources(c.operand_count() - 1);
  for_each_piece(c, c.operand_count() - 1, 0, [&](ir::TmemMove piece, std::vector<Value> args) {
    args.insert(args.end(), values.begin() + piece.first, values.begin() + piece.first + piece.count);
    c.routine(RoutineId::StoreTmem, kNoResults, std::move(args));
  });
}

void lower_tmem_store_wait(Context& c) {
  gather_warp(c);
  c.routine(RoutineId::AwaitTmemStores, kNoResults, {});
}

void lower_tmem_copy(Context& c) {
  using enum ir::TmemCopyShape;
  const ir::TmemCopy copy{c.choose({{"warpx2::02_13", k64RowsTo02And13},
                                    {"warpx2::01_23", k64RowsTo01And23},
                                    {"warpx4", k32RowsToAll},
                                    {"4x256b", k4Rows}},
                                   k128Rows),
                          is_for_pair(c), uint16_t(c.has("128x256b") || c.has("4x256b") ? 32 : 16),
                          c.choose({{"b6x16_p32", 6U}, {"b4x16_p64", 4U}}, 0U)};
  c.routine(RoutineId::CopyToTmem, kNoResults, {constant_operand(c, copy), tmem_address(c, 0), c.source(1)});
}

void lower_tmem_shift(Context& c) { c.routine(RoutineId::ShiftTmem, kNoResults, {tmem_address(c, 0)}, is_for_pair(c)); }

void lower_tmem_product(Context& c) {
  using Use = ir::TmemProductUse;
  Use use = product_use(c);
  const size_t lane_words = use.is_for_pair ? 8 : 4;
  std::vector<Value> args(Use::kDisabledLanes + lane_words, c.u32(0));
  args[Use::kD] = tmem_address(c, 0);
  args[Use::kA] = use.a_in_tmem ? c.resize(tmem_address(c, 1), Type::B64) : c.source(1);
  args[Use::kB] = c.source(2);
  size_t next = 3;
  if (use.is_sparse) args[Use::kMetadata] = tmem_address(c, next++);
  args[Use::kInstruction] = c.source(next++);
  if (use.scale_blocks != 0) {
    args[Use::kScalesOfA] = tmem_address(c, next++);
    args[Use::kScalesOfB] = tmem_address(c, next++);
  } else if (c.operand_type(next) != ptx::Type::Pred) {
    if (c.length(next) != lane_words) c.invalid(next, fmt::format("the mask of lanes takes {} words", lane_words));
    std::ranges::copy(c.sources(next++), args.begin() + Use::kDisabledLanes);
  }
  args[Use::kAddsD] = c.source(next++);
  const bool has_more = next < c.operand_count();
  args[Use::kZeroColumns] = has_more && use.is_weight_stationary ? c.source(next) : c.u64(0);
  if (has_more && !use.is_weight_stationary) use.d_halvings = c.immediate(next);
  args[0] = constant_operand(c, use);
  c.routine(RoutineId::TmemProduct, kNoResults, std::move(args));
}

void lower_tmem_commit(Context& c) {
  Value barrier = cluster_address(c, 0);
  if (!c.has("shared::cluster")) {
    // A GPU looks only at the low half of a generic address, and Triton passes a shared one.
    const Value whole = c.address(0).value;
    if (c.type(whole) == Type::B64) barrier = c.select(c.le_u(whole, UINT32_MAX), c.resize(whole, Type::B32), barrier);
  }
  const bool is_multicast = c.has("multicast::cluster");
  c.routine(RoutineId::CommitTmem, kNoResults, {barrier, is_multicast ? c.source(1) : c.constant(Type::B16, 0)},
            is_multicast);
}

}  // namespace softwarp::lower
