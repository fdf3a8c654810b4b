// Clusters: their addresses and barrier, st.async, red.async and launch control; and setmaxnreg.
#include "lower/cluster.hpp"

#include <algorithm>

#include "ir/async.hpp"
#include "ir/cluster.hpp"
#include "ir/routines.hpp"
#include "lower/function_state.hpp"
#include "lower/memory.hpp"
#include "lower/passing.hpp"

namespace softwarp::lower {
namespace {

using ir::RoutineId;
using ir::Space;

constexpr ir::Access kShared{Space::Shared};

Value rank_bits(Context& c) { return c.shl(c.special(ir::Special::ClusterRank), ir::kRankShift); }

bool shows_ranks(const Context& c) { return c.state().unit().shows_ranks(); }

// The address operand of mapa and getctarank.
Value address_operand(Context& c) {
  if (c.has("shared::cluster")) return c.resize(c.source(1), Type::B32);
  return generic_to_shared(c, c.resize(c.source(1), Type::B64));
}

// The most that ptxas can give each thread, or 0 if the kernel's directives leave it open, when it ignores setmaxnreg.
uint32_t registers_at_launch(const ptx::Function& kernel) {
  constexpr uint32_t kRegisterFile = 65536;
  constexpr uint32_t kMostInThread = 256;
  if (kernel.max_registers != 0) return std::min(round_up(kernel.max_registers, 8), uint64_t{kMostInThread});
  const auto [x, y, z] = kernel.required_block;
  const uint64_t threads = std::max<uint64_t>(kernel.max_threads, uint64_t{x} * y * z);
  if (threads == 0) return 0;
  return std::min<uint64_t>(kRegisterFile / (threads * std::max(kernel.least_resident_blocks, 1U)) / 8 * 8,
                            kMostInThread);
}

}  // namespace

void await(Context& c, RoutineId test, const std::vector<Value>& constants, uint32_t variant) {
  c.branch_on_guard();
  const ir::BlockId loop = c.function().new_block();
  const ir::BlockId after = c.function().new_block();
  c.jump(loop);
  c.move_to(loop);
  c.branch(c.routine(test, Type::B1, constants, variant), after, loop);
  c.move_to(after);
}

Value own_shared_address(Context& c, Value offset) { return shows_ranks(c) ? c.add(rank_bits(c), offset) : offset; }

Value shared_to_generic(Context& c, Value address) {
  const Value generic = c.op(Op::ToGeneric, {address}, kShared);
  return shows_ranks(c) ? c.sub(generic, c.resize(rank_bits(c), Type::B64)) : generic;
}

Value generic_to_shared(Context& c, Value address) {
  return own_shared_address(c, c.op(Op::FromGeneric, {address}, kShared));
}

Value is_in_cluster(Context& c, Value generic) {
  if (!shows_ranks(c)) return c.op(Op::InSpace, {generic}, kShared);
  const Value rank = c.shr_u(c.sub(generic, shared_to_generic(c, c.u32(0))), ir::kRankShift);
  return c.lt_u(rank, c.resize(read_cluster_volume(c), Type::B64));
}

Value cluster_address(Context& c, size_t index, bool may_be_remote) {
  const Value address = c.address(index, Space::Shared).value;
  return may_be_remote ? address : c.add(rank_bits(c), c.bit_and(address, ir::kOffsetMask));
}

Value cluster_address(Context& c, size_t index) {
  if (c.space() == Space::Shared) return cluster_address(c, index, c.has("shared::cluster"));
  const Address at = c.address(index);
  if (at.space == Space::Shared) return cluster_address(c, index, false);
  if (at.space != Space::Generic) c.invalid(index, "the address is not in shared memory");
  return c.add(rank_bits(c), c.op(Op::FromGeneric, {at.value}, kShared));
}

Value read_cluster_size(Context& c, unsigned axis) {
  return c.special(ir::Special(unsigned(ir::Special::ClusterSizeX) + axis));
}

Value read_cluster_volume(Context& c) {
  return c.mul(c.mul(read_cluster_size(c, 0), read_cluster_size(c, 1)), read_cluster_size(c, 2));
}

// A rank that is too high leads to the guard after the last block's memory.
void lower_mapa(Context& c) {
  const Value rank = c.min_u(c.source(2), read_cluster_volume(c));
  const Value address = c.add(c.shl(rank, ir::kRankShift), c.bit_and(address_operand(c), ir::kOffsetMask));
  c.set(0, c.has("shared::cluster") ? address : shared_to_generic(c, address));
}

void lower_getctarank(Context& c) { c.set(0, c.shr_u(address_operand(c), ir::kRankShift)); }

void lower_cluster_arrive(Context& c) { c.routine(RoutineId::ClusterArrive, kNoResults, {}, !c.has("relaxed")); }

void lower_cluster_wait(Context& c) { await(c, RoutineId::ClusterWait); }

void lower_store_async(Context& c) {
  std::vector<Value> args{cluster_address(c, 0), cluster_address(c, 2)};
  const std::vector<Value> words = repack(c, c.sources(1), bits(c.ptx_type()), 32);
  args.insert(args.end(), words.begin(), words.end());
  args.resize(2 + 4, c.u32(0));
  const ir::BulkUse use{.reduction = c.opcode() == "red" ? atomic_op(c) : ir::AtomicOp::None,
                        .count = uint8_t(4 * words.size())};
  c.routine(RoutineId::StoreAsync, kNoResults, std::move(args), use.variant());
}

void lower_try_cancel(Context& c) {
  const auto route = c.has("multicast::cluster::all") ? ir::BulkRoute::Multicast : ir::BulkRoute::ToShared;
  c.routine(RoutineId::CancelCluster, kNoResults, {cluster_address(c, 0), cluster_address(c, 1)}, uint32_t(route));
}

// The words are those of ir::CancelResponse.
void lower_query_cancel(Context& c) {
  const std::vector<Value> words = repack(c, c.sources(1), 64, 32);
  if (c.has("is_canceled")) return c.set(0, c.ne(words[3], 0));
  if (c.has("v4")) return c.set(0, words);
  c.set(0, words[c.choose({{"get_first_ctaid::x", 0}, {"get_first_ctaid::y", 1}}, 2)]);
}

// Registers cost nothing here, but a warp that asks for more than the others give up waits for ever on a GPU.
void lower_setmaxnreg(Context& c) {
  const auto wanted = uint32_t(c.immediate(0));
  if (wanted % 8 != 0) c.invalid(0, "a count of registers is a multiple of 8");
  const uint32_t at_launch = c.state().source().is_kernel ? registers_at_launch(c.state().source()) : 0;
  if (at_launch != 0) await(c, RoutineId::SetRegisters, {c.u32(wanted)}, at_launch);
}

}  // namespace softwarp::lower
