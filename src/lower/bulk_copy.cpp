// Bulk copies, plain and through tensor maps; tensormap.*; and the fences between proxies.
#include <cstddef>

#include "ir/async.hpp"
#include "ir/routines.hpp"
#include "ir/tensor_map.hpp"
#include "lower/cluster.hpp"
#include "lower/function_state.hpp"
#include "lower/memory.hpp"

namespace softwarp::lower {
namespace {

using ir::AtomicOp;
using ir::BulkRoute;
using ir::RoutineId;
using ir::Space;
using ir::TensorMap;
using ir::TensorMode;

constexpr unsigned kChunkBytes = 16;

// The table takes suffixes in any order, but that of the two spaces gives the direction.
void check_direction(const Context& c) {
  const std::string_view destination = c.has("bulk_group")        ? "global"
                                       : c.has("shared::cluster") ? "shared::cluster"
                                                                  : "shared::cta";
  for (const std::string_view suffix : c.spelling().suffixes) {
    if (suffix == destination) return;
    if (suffix == "global" || suffix.starts_with("shared")) c.invalid("the destination's state space must come first");
  }
}

BulkRoute route_of(const Context& c) {
  check_direction(c);
  if (c.has("bulk_group")) return BulkRoute::ToGlobal;
  if (!c.has("multicast::cluster")) return BulkRoute::ToShared;
  return c.has("cta_group::2") ? BulkRoute::MulticastToPairs : BulkRoute::Multicast;
}

Value bulk_size(Context& c, size_t index) {
  if (c.is_immediate(index) && c.immediate(index) % kChunkBytes != 0) c.invalid(index, "a size is a multiple of 16");
  return c.source(index);
}

// It comes last, but for a cache policy.
Value multicast_mask(Context& c) {
  if (!c.has("multicast::cluster")) return c.u32(0);
  return c.resize(c.source(c.operand_count() - 1 - c.has("L2::cache_hint")), Type::B32);
}

TensorMode mode_of(const Context& c) {
  using enum TensorMode;
  return c.choose({{"tile::gather4", FourRows},
                   {"tile::scatter4", FourRows},
                   {"im2col", Im2col},
                   {"im2col_no_offs", Im2col},
                   {"im2col::w", Im2colWide},
                   {"im2col::w::128", Im2colWide128}},
                  Tile);
}

uint8_t dimensions(const Context& c) { return c.choose<uint8_t>({{"1d", 1}, {"2d", 2}, {"3d", 3}, {"4d", 4}}, 5); }

// Of the operand [map, coordinates], and of im2col's offsets if the instruction has them.
void check_lengths(const Context& c, size_t tensor, std::optional<size_t> offsets) {
  const size_t coordinates = mode_of(c) == TensorMode::FourRows ? 5 : dimensions(c);
  if (c.operand(tensor).elements.size() != 2) c.invalid(tensor, "expected [map, coordinates]");
  if (c.length(tensor) != coordinates) c.invalid(tensor, fmt::format("expected {} coordinates", coordinates));
  const size_t wanted = c.has("im2col") ? coordinates - 2 : 2;
  if (offsets && c.length(*offsets) != wanted) c.invalid(*offsets, fmt::format("expected a vector of {}", wanted));
}

bool has_offsets(const Context& c) { return mode_of(c) >= TensorMode::Im2col && !c.has("im2col_no_offs"); }

Value map_address(Context& c, size_t index) {
  const ptx::Operand& map = c.operand(index).elements[0];
  if (!c.state().variable(map)) return c.read_operand(map, ptx::Type::U64);
  const Address at = c.state().locate(c, map);
  if (at.space == Space::Global) return at.value;
  if (at.space != Space::Const && at.space != Space::Param) {
    c.invalid(index, "a tensor map is in .global, .const or .param memory");
  }
  return c.add(c.special(at.space == Space::Const ? ir::Special::ConstantBank : ir::Special::Parameters), at.value);
}

void append_padded(std::vector<Value>& args, std::vector<Value> values, size_t count, Value padding) {
  values.resize(count, padding);
  args.insert(args.end(), values.begin(), values.end());
}

// Where tensormap.replace puts its value.
struct MapField {
  size_t offset;
  uint8_t bytes;
  bool is_less_one = false;
};

MapField field_of(const Context& c) {
  return c.choose<MapField>({{"global_address", {offsetof(TensorMap, address), 8}},
                             {"rank", {offsetof(TensorMap, last_axis), 1}},
                             {"box_dim", {offsetof(TensorMap, last_in_box), 2, true}},
                             {"global_dim", {offsetof(TensorMap, last_index), 4, true}},
                             {"global_stride", {offsetof(TensorMap, strides), 8}},
                             {"element_stride", {offsetof(TensorMap, skipped), 1, true}},
                             {"elemtype", {offsetof(TensorMap, type), 1}},
                             {"interleave_layout", {offsetof(TensorMap, interleave), 1}},
                             {"swizzle_mode", {offsetof(TensorMap, swizzle), 1}},
                             {"swizzle_atomicity", {offsetof(TensorMap, atom), 1}}},
                            {offsetof(TensorMap, fills_with_nan), 1});
}

void sync_warp(Context& c) { c.op(Op::Sync, {c.u32(~0U), c.u32(0), c.u32(0)}, ir::Collective::Meet); }

}  // namespace

void lower_bulk_copy(Context& c) {
  ir::BulkUse use{.route = route_of(c)};
  if (c.has("reduce")) {
    use.reduction = atomic_op(c);
    use.count = bytes(c.ptx_type());
  }
  std::vector<Value> args;
  if (use.route == BulkRoute::ToGlobal) {
    const Value mask = c.has("cp_mask") ? c.resize(c.source(c.operand_count() - 1), Type::B32) : c.u32(0xffff);
    args = {cluster_address(c, 1, false), c.address(0, Space::Global).value, bulk_size(c, 2), c.u32(0), mask};
  } else {
    const bool is_remote = c.has("shared::cluster");
    const Value from =
        c.has("global") ? c.address(1, Space::Global).value : shared_to_generic(c, cluster_address(c, 1, false));
    args = {cluster_address(c, 0, is_remote), from, bulk_size(c, 2), cluster_address(c, 3, is_remote),
            multicast_mask(c)};
  }
  c.routine(RoutineId::BulkCopy, kNoResults, std::move(args), use.variant());
}

void lower_tensor_copy(Context& c) {
  using enum AtomicOp;
  const ir::BulkUse use{route_of(c),
                        c.choose({{"add", Add},
                                  {"min", MinU},
                                  {"max", MaxU},
                                  {"inc", Inc},
                                  {"dec", Dec},
                                  {"and", And},
                                  {"or", Or},
                                  {"xor", Xor}},
                                 None),
                        dimensions(c), mode_of(c)};
  const bool is_store = use.route == BulkRoute::ToGlobal;
  const bool is_remote = c.has("shared::cluster");
  const size_t tensor = is_store ? 0 : 1;
  check_lengths(c, tensor, has_offsets(c) ? std::optional<size_t>(3) : std::nullopt);
  std::vector<Value> args{cluster_address(c, 1 - tensor, is_remote), map_address(c, tensor),
                          is_store ? c.u32(0) : cluster_address(c, 2, is_remote), multicast_mask(c)};
  append_padded(args, c.sources(tensor), TensorMap::kMaxRank, c.u32(0));
  append_padded(args, has_offsets(c) ? c.sources(3) : std::vector<Value>(), 3, c.constant(Type::B16, 0));
  c.routine(RoutineId::TensorCopy, kNoResults, std::move(args), use.variant());
}

void lower_bulk_prefetch(Context& c) { bulk_size(c, 1); }

void lower_tensor_prefetch(Context& c) {
  check_lengths(c, 0, has_offsets(c) ? std::optional<size_t>(1) : std::nullopt);
}

void lower_bulk_commit(Context& c) { c.routine(RoutineId::CommitGroup, kNoResults, {}, uint32_t(ir::GroupKind::Bulk)); }

void lower_bulk_wait(Context& c) {
  const auto kind = c.has("read") ? ir::GroupKind::BulkReads : ir::GroupKind::Bulk;
  c.routine(RoutineId::WaitGroup, kNoResults, {c.source(0)}, uint32_t(kind));
}

void lower_store_bulk(Context& c) {
  c.routine(RoutineId::ZeroShared, kNoResults, {cluster_address(c, 0), c.resize(c.source(1), Type::B64)});
}

void lower_map_replace(Context& c) {
  const MapField field = field_of(c);
  const uint64_t axis = c.operand_count() == 3 ? c.immediate(1) : 0;
  const Address map = c.address(0);
  const Value value = c.sub(c.source(c.operand_count() - 1), uint64_t{field.is_less_one});
  c.store(c.guard(), c.add(map.value, field.offset + axis * field.bytes), value, {map.space, field.bytes});
}

// Each lane copies a word.
void lower_map_publish(Context& c) {
  c.branch_on_guard();
  sync_warp(c);
  const Value offset = c.shl(c.special(ir::Special::Lane), 2);
  const Value word = c.load(Type::B32, c.guard(), c.add(c.address(1, Space::Shared).value, offset), {Space::Shared, 4});
  c.store(c.guard(), c.add(c.address(0, Space::Global).value, c.resize(offset, Type::B64)), word, {Space::Global, 4});
  sync_warp(c);
  lower_fence(c);
}

// Every access here sees the same memory, so only the checker cares.
void lower_proxy_fence(Context& c) {
  if (!c.options().observed) return;
  const bool is_restricted = c.has("async::generic") || c.space() == Space::Shared;
  const uint32_t spaces = (c.has("global") ? 0U : ir::kFencesShared) | (is_restricted ? 0U : ir::kFencesGlobal);
  c.routine(RoutineId::ProxyFence, kNoResults, {}, spaces);
}

}  // namespace softwarp::lower
