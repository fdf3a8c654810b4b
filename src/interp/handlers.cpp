#include <algorithm>

#include "exec/atomics.hpp"
#include "exec/collectives.hpp"
#include "exec/faults.hpp"
#include "exec/routine.hpp"
#include "exec/specials.hpp"
#include "interp/program.hpp"
#include "ir/float_modes.hpp"
#include "support/host/processor.hpp"

namespace softwarp::interp {
namespace {

using exec::kWarpSize;
using exec::LanesOf;
using exec::Mask;
using ir::Op;
using ir::Type;

template <typename T>
void blend(T* __restrict to, const T* __restrict from, Mask lanes) {
#pragma GCC unroll 1
  for (unsigned lane = 0; lane < kWarpSize; ++lane) to[lane] ^= (to[lane] ^ from[lane]) & T(-T(lanes >> lane & 1));
}

template <typename T>
void move(Activation& m, const MicroOp& uop) {
  if (m.lanes != m.warp.live) return blend(m.at<T>(uop.places[0]), m.at<T>(uop.places[1]), m.lanes);
  std::memcpy(m.at(uop.places[0]), m.at(uop.places[1]), sizeof(T) * kWarpSize);
}

void move_predicate(Activation& m, const MicroOp& uop) {
  Mask& to = *m.at<Mask>(uop.places[0]);
  to ^= (to ^ *m.at<Mask>(uop.places[1])) & m.lanes;
}

template <typename T>
void post(Activation& m, const MicroOp& uop) {
  blend(reinterpret_cast<T*>(&m.warp.mailbox[uop.inst->attribute.bits()]), m.arg<T>(uop, 0), m.lanes);
}

void collect(Activation& m, const MicroOp& uop) { std::memcpy(m.result(uop), m.warp.answer.b32, bytes_of(Type::B32)); }

template <bool flushes>
void in_own_mode(Activation& m, const MicroOp& uop) {
  const host::FloatEnvironment environment(host::control_word(flushes, ir::rounding(*uop.inst)));
  uop.function(m.at(uop.places[0]), m.at(uop.places[1]), m.at(uop.places[2]), m.at(uop.places[3]));
}

// Where a Special, Param or Symbol is kept, and its size.
std::pair<const void*, size_t> locate(const Activation& m, const ir::Inst& inst) {
  const exec::Launch& launch = *m.warp.block->launch;
  if (inst.op == Op::Symbol) return {launch.symbols + inst.attribute.bits(), 8};
  if (inst.op == Op::Param) {
    const auto field = inst.attribute.as<ir::ParamField>();
    return {launch.parameters + field.offset, field.bytes};
  }
  const auto field = *exec::field_of(inst.attribute.as<ir::Special>());
  const void* const owners[] = {&launch, m.warp.block, &m.warp};
  return {static_cast<const std::byte*>(owners[size_t(field.owner)]) + field.offset, 8};
}

template <typename T>
void broadcast(Activation& m, const MicroOp& uop) {
  const auto [source, bytes] = locate(m, *uop.inst);
  T value;
  std::memcpy(&value, source, sizeof(T));
  if (bytes < sizeof(T)) value &= T(UINT64_MAX >> (64 - 8 * bytes));
  std::fill_n(m.result<T>(uop), kWarpSize, value);
}

void number_lanes(Activation& m, const MicroOp& uop) {
  const auto which = uop.inst->attribute.as<ir::Special>();
  const exec::Dim3 size = which == ir::Special::Lane ? exec::Dim3{kWarpSize} : m.warp.block->launch->block;
  const float stride = which == ir::Special::ThreadZ ? size.x * size.y : which == ir::Special::ThreadY ? size.x : 1;
  const int period = int(which == ir::Special::ThreadZ ? size.z : which == ir::Special::ThreadY ? size.y : size.x);
  int* results = m.result<int>(uop);
  // In floats, which divide in SIMD and are exact at these sizes.
  for (int lane = 0, first = int(m.warp.index * kWarpSize); lane < int{kWarpSize}; ++lane) {
    const auto row = int(float(first + lane) / stride);
    results[lane] = row - int(float(row) / float(period)) * period;
  }
}

void vote(Activation& m, const MicroOp& uop) {
  const Mask asked = uop.inst->op == Op::Vote ? *m.arg<Mask>(uop, 0) : exec::kAllLanes;
  std::fill_n(m.result<Mask>(uop), kWarpSize, m.lanes & asked);
}

void permute(Activation& m, const MicroOp& uop) {
  const uint32_t* __restrict values = m.arg<uint32_t>(uop, 0);
  const uint32_t* __restrict sources = m.arg<uint32_t>(uop, 1);
  uint32_t* __restrict results = m.result<uint32_t>(uop);
  for (unsigned lane = 0; lane < kWarpSize; ++lane) results[lane] = values[sources[lane] % kWarpSize];
}

void present(Activation& m, const MicroOp& uop) {
  Mask absent = m.warp.live & ~m.lanes;
  if (absent) {
    Mask named = 0;
    for (const unsigned lane : LanesOf(m.lanes)) named |= m.arg<Mask>(uop, 0)[lane];
    absent &= named;
  }
  *m.result<Mask>(uop) = absent ? 0 : exec::kAllLanes;
}

template <typename T>
void combine(Activation& m, const MicroOp& uop) {
  exec::combine(uop.inst->attribute.as<ir::Collective>(), m.lanes, m.arg<Mask>(uop, 0), m.arg<T>(uop, 1),
                m.result<uint32_t>(uop));
}

void atomic(Activation& m, const MicroOp& uop) {
  exec::atomic(*m.warp.block, uop.inst->attribute.as<ir::Access>(), m.begin(uop), m.arg(uop, 1), m.arg(uop, 2),
               m.arg(uop, uop.inst->args.size() - 1), m.result(uop));
}

// Routines and mma take their values side by side.
void call_out(Activation& m, const MicroOp& uop) {
  const ir::Inst& inst = *uop.inst;
  const ir::Function& function = m.program.function;
  const bool is_mma = inst.op == Op::Mma;
  const Mask lanes = is_mma ? m.lanes : m.begin(uop);
  exec::Lanes args[ir::kMaxOperands];
  exec::Lanes results[ir::kMaxResults];
  for (size_t i = !is_mma; lanes && i < inst.args.size(); ++i) {
    std::memcpy(&args[i - !is_mma], m.arg(uop, i), bytes_of(function.type(inst.args[i])));
  }
  if (is_mma) {
    exec::mma(inst.attribute.as<ir::MmaShape>(), args, results);
  } else {
    exec::call_routine(inst.attribute.as<ir::RoutineUse>(), m.warp, lanes, args, results, inst.result_count);
  }
  for (unsigned i = 0; i < inst.result_count; ++i) {
    std::memcpy(m.result(uop, i), &results[i], bytes_of(function.type(inst.result(i))));
  }
}

void trap(Activation& m, const MicroOp& uop) {
  if (m.begin(uop)) throw exec::fault(uop.inst->attribute.as<Failure>());
}

void fence(Activation&, const MicroOp&) { std::atomic_thread_fence(std::memory_order_seq_cst); }

void nothing(Activation&, const MicroOp&) {}

Handler broadcast_handler(Type type) {
  if (type == Type::B16) return host::vectorized<broadcast<uint16_t>>();
  return type == Type::B32 ? host::vectorized<broadcast<uint32_t>>() : host::vectorized<broadcast<uint64_t>>();
}

}  // namespace

Handler move_handler(Type type) {
  switch (type) {
    case Type::B1: return move_predicate;
    case Type::B16: return host::vectorized<move<uint16_t>>();
    case Type::B32: return host::vectorized<move<uint32_t>>();
    case Type::B64: break;
  }
  return host::vectorized<move<uint64_t>>();
}

Handler handler_of(const ir::Function& function, const ir::Inst& inst) {
  const bool is_wide = !inst.args.empty() && function.type(inst.args.back()) == Type::B64;
  switch (inst.op) {
    case Op::Special:
      if (!exec::field_of(inst.attribute.as<ir::Special>())) return host::vectorized<number_lanes>();
      [[fallthrough]];
    case Op::Param:
    case Op::Symbol: return broadcast_handler(function.type(inst.result()));
    case Op::Load:
    case Op::Store: return access_handler(inst);
    case Op::Atomic: return atomic;
    case Op::Fence: return inst.attribute.as<ir::Access>().scope == ir::Scope::Block ? nothing : fence;
    case Op::ActiveMask:
    case Op::Vote: return host::vectorized<vote>();
    case Op::Permute: return host::vectorized<permute>();
    case Op::Combine: return is_wide ? combine<uint64_t> : combine<uint32_t>;
    case Op::Present: return present;
    case Op::Mma:
    case Op::Routine: return call_out;
    case Op::Trap: return trap;
    case Op::Note: return nothing;
    case Op::Post: return is_wide ? host::vectorized<post<uint64_t>>() : host::vectorized<post<uint32_t>>();
    case Op::Collect: return collect;
#include "ir/lanewise_cases.inc"
      return ir::flushing(function, inst) == ir::Flushing::On ? in_own_mode<true> : in_own_mode<false>;
    // These end a chain of micro-ops,
    case Op::Jump:
    case Op::Branch:
    case Op::Suspend:
    case Op::ExitIf:
    case Op::Exit:
    // these are the JIT's alone,
    case Op::Table:
    case Op::LoadLanes:
    case Op::StoreLanes:
    case Op::Wrapped:
    case Op::Surely:
    case Op::Stash:
    case Op::Unstash:
    case Op::Prefetch:
    // and passes have replaced these.
    case Op::ToGeneric:
    case Op::FromGeneric:
    case Op::InSpace:
    case Op::Sync:
    case Op::Barrier:
    case Op::Read:
    case Op::Write:
    case Op::Call:
    case Op::Frame:
    case Op::StackSave:
    case Op::StackRestore:
    case Op::Return: break;
  }
  fail(Failure::Internal, "the interpreter cannot run {}", ir::info(inst.op).text);
}

}  // namespace softwarp::interp
