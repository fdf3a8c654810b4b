// Loads, stores, atomics and fences.
#include "lower/memory.hpp"

#include <algorithm>

#include "ir/routines.hpp"
#include "lower/cluster.hpp"
#include "lower/function_state.hpp"
#include "lower/passing.hpp"

namespace softwarp::lower {
namespace {

using ir::AtomicOp;
using ir::Order;
using ir::Space;

// A b128 is two elements.
uint8_t element_bytes(const Context& c) { return uint8_t(std::min(bytes(c.ptx_type()), 8U)); }

ir::Access access_to(const Context& c, Space space) {
  const Order order = c.has("cv") ? Order::Volatile : c.order();
  return {.space = space,
          .bytes = element_bytes(c),
          .order = order,
          .scope = c.scope(order == Order::Volatile ? ir::Scope::System : ir::Scope::Device),
          .invariant = space == Space::Const || space == Space::Param || c.has("nc")};
}

// Another block's shared memory is reached by its generic address.
Address accessed(Context& c, size_t index) {
  const Address address = c.address(index);
  return c.has("shared::cluster") ? Address{Space::Generic, shared_to_generic(c, address.value)} : address;
}

// The type in which to load: that of the registers, if loading extends to it just as PTX does.
ptx::Type loaded_type(const Context& c) {
  const ptx::Operand& first = parts_of(c.operand(0))[0];
  const bool is_wider = first.kind == ptx::Operand::Kind::Register && bits(first.type) > bits(c.ptx_type());
  if (!is_wider || is_signed(c.ptx_type()) || first.type == ptx::Type::B128) return c.ptx_type();
  return bits(first.type) == 16 ? ptx::Type::B16 : bits(first.type) == 32 ? ptx::Type::B32 : ptx::Type::B64;
}

// Where an operand [variable+offset] or array[constant] points within its variable.
uint64_t displacement(const ptx::Operand& address) { return address.value.bits + address.elements[0].value.bits; }

// Of a .param variable that an access names, if it is held in words.
std::span<const ir::Variable> words_at(Context& c, size_t index) {
  const std::span<const ir::Variable> words = c.state().words(c.operand(index).elements[0]);
  if (!words.empty() && c.space() != Space::Param) c.invalid(index, "the variable is in another state space");
  return words;
}

std::vector<Value> load(Context& c, Type type, size_t count) {
  const uint8_t size = element_bytes(c);
  std::vector<Value> values;
  if (const std::span<const ir::Variable> words = words_at(c, 1); !words.empty()) {
    for (size_t i = 0; i < count; ++i)
      values.push_back(read_bytes(c, words, displacement(c.operand(1)) + i * size, size, type));
    return values;
  }
  const ptx::Operand& base = c.operand(1).elements[0];
  const std::optional<uint64_t> parameter =
      base.is_indexed_by_register() ? std::nullopt : c.state().kernel_parameter(base);
  const uint64_t at = parameter.value_or(0) + c.operand(1).value.bits;
  const uint64_t end = c.state().unit().parameter_bytes();
  if (parameter && c.space() == Space::Param && at < end && at + count * size <= end) {
    for (size_t i = 0; i < count; ++i)
      values.push_back(c.emit(Op::Param, type, {}, ir::ParamField{uint32_t(at + i * size), size}));
    return values;
  }
  const Address address = accessed(c, 1);
  return c.emit(Op::Load, std::vector(count, type), {c.guard(), address.value}, access_to(c, address.space));
}

void swap_128_bits(Context& c, Address address) {
  const bool is_shared = address.space == Space::Shared;
  std::vector<Value> args{is_shared ? shared_to_generic(c, address.value) : address.value};
  for (const size_t index : {size_t{2}, c.has("cas") ? size_t{3} : size_t{2}}) {
    for (const Value half : c.sources(index)) args.push_back(half);
  }
  constexpr Type kHalves[] = {Type::B64, Type::B64};
  c.set(0, c.routine(ir::RoutineId::Swap128, kHalves, std::move(args), c.has("cas")));
}

}  // namespace

AtomicOp atomic_op(const Context& c) {
  using enum AtomicOp;
  const ptx::Type type = c.ptx_type();
  if (type == ptx::Type::F16 || type == ptx::Type::F16x2)
    return c.choose({{"min", HalfMin}, {"max", HalfMax}}, HalfAdd);
  if (type == ptx::Type::BF16 || type == ptx::Type::BF16x2)
    return c.choose({{"min", BrainMin}, {"max", BrainMax}}, BrainAdd);
  return c.choose({{"add", is_float(type) ? FAdd : Add},
                   {"min", is_signed(type) ? MinS : MinU},
                   {"max", is_signed(type) ? MaxS : MaxU},
                   {"and", And},
                   {"or", Or},
                   {"xor", Xor},
                   {"inc", Inc},
                   {"dec", Dec},
                   {"exch", Exch}},
                  Cas);
}

void lower_load(Context& c) {
  const ptx::Type type = loaded_type(c);
  c.write_all(c.operand(0), type, load(c, ir_type(type), c.length(0) * bytes(c.ptx_type()) / element_bytes(c)));
}

void lower_store(Context& c) {
  const uint8_t size = element_bytes(c);
  const std::vector<Value> values = c.read_all(c.operand(1), size == 1 ? ptx::Type::B16 : c.ptx_type());
  if (const std::span<const ir::Variable> words = words_at(c, 0); !words.empty()) {
    for (size_t i = 0; i < values.size(); ++i)
      write_bytes(c, words, displacement(c.operand(0)) + i * size, size, values[i]);
    return;
  }
  const Address address = accessed(c, 0);
  if (address.space == Space::Const || address.space == Space::Param) c.invalid(0, "this memory is read-only");
  std::vector<Value> args{c.guard(), address.value};
  args.insert(args.end(), values.begin(), values.end());
  c.effect(Op::Store, std::move(args), access_to(c, address.space));
}

void lower_wide_store(Context& c) {
  const std::span<const ptx::Operand> parts = parts_of(c.operand(1));
  const auto is_sink = [](const ptx::Operand& part) { return part.kind == ptx::Operand::Kind::Sink; };
  if (std::ranges::none_of(parts, is_sink)) return lower_store(c);
  const Address address = c.address(0);
  const ir::Access access = access_to(c, address.space);
  for (size_t i = 0; i < parts.size(); ++i) {
    if (!is_sink(parts[i]))
      c.store(c.guard(), c.add(address.value, i * access.bytes), c.read_operand(parts[i], c.ptx_type()), access);
  }
}

// A vector is atomic only element by element.
void lower_atomic(Context& c) {
  const size_t first = c.opcode() == "atom" ? 1 : 0;
  const Address address = accessed(c, first);
  if (address.space == Space::Const || address.space == Space::Local) c.invalid(first, "this memory has no atomics");
  if (c.ptx_type() == ptx::Type::B128) return swap_128_bits(c, address);
  const ir::Access access{address.space, element_bytes(c), c.order(Order::Relaxed), c.scope(), atomic_op(c)};
  std::vector<Value> values = c.sources(first + 1);
  for (size_t i = 0; i < values.size(); ++i) {
    std::vector<Value> args{c.guard(), i == 0 ? address.value : c.add(address.value, i * access.bytes), values[i]};
    if (access.atomic == AtomicOp::Cas) args.push_back(c.source(3));
    const Type type = c.type(values[i]);
    values[i] = c.emit(Op::Atomic, {&type, 1}, std::move(args), access)[0];
  }
  if (first == 1) c.set(0, values);
}

void lower_fence(Context& c) {
  c.branch_on_guard();
  const Order order = c.order(c.opcode() == "membar" ? Order::SeqCst : Order::AcqRel);
  c.effect(Op::Fence, {}, ir::Access{.space = Space::Generic, .order = order, .scope = c.scope()});
}

// A policy is opaque, and nothing reads it.
void lower_createpolicy(Context& c) { c.set(0, c.u64(0)); }

void lower_nothing(Context&) {}

}  // namespace softwarp::lower
