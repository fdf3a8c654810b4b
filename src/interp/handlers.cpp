#include <algorithm>

#include "exec/atomics.hpp"
#include "exec/collectives.hpp"
#include "exec/faults.hpp"
#include "exec/routine.hpp"
#include "exec/specials.hpp"
#include "interp/program.hpp"
#include "ir/float_environment.hpp"
#include "support/vectorize.hpp"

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
void move(Machine& m, const Step& step) {
  if (m.lanes != m.warp.live) return blend(m.at<T>(step.places[0]), m.at<T>(step.places[1]), m.lanes);
  std::memcpy(m.at(step.places[0]), m.at(step.places[1]), sizeof(T) * kWarpSize);
}

void move_predicate(Machine& m, const Step& step) {
  Mask& to = *m.at<Mask>(step.places[0]);
  to ^= (to ^ *m.at<Mask>(step.places[1])) & m.lanes;
}

template <typename T>
void post(Machine& m, const Step& step) {
  blend(reinterpret_cast<T*>(&m.warp.mailbox[step.inst->attribute.bits()]), m.arg<T>(step, 0), m.lanes);
}

void collect(Machine& m, const Step& step) { std::memcpy(m.result(step), m.warp.answer.b32, bytes_of(Type::B32)); }

template <bool flushes>
void in_own_mode(Machine& m, const Step& step) {
  const ir::FloatEnvironment environment(ir::control_word(flushes, ir::rounding(*step.inst)));
  step.function(m.at(step.places[0]), m.at(step.places[1]), m.at(step.places[2]), m.at(step.places[3]));
}

// Where a Special, Param or Symbol is kept, and its size.
std::pair<const void*, size_t> locate(const Machine& m, const ir::Inst& inst) {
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
void broadcast(Machine& m, const Step& step) {
  const auto [source, bytes] = locate(m, *step.inst);
  T value;
  std::memcpy(&value, source, sizeof(T));
  if (bytes < sizeof(T)) value &= T(UINT64_MAX >> (64 - 8 * bytes));
  std::fill_n(m.result<T>(step), kWarpSize, value);
}

void number_lanes(Machine& m, const Step& step) {
  const auto which = step.inst->attribute.as<ir::Special>();
  const exec::Dim3 size = which == ir::Special::Lane ? exec::Dim3{kWarpSize} : m.warp.block->launch->block;
  const float stride = which == ir::Special::ThreadZ ? size.x * size.y : which == ir::Special::ThreadY ? size.x : 1;
  const int period = int(which == ir::Special::ThreadZ ? size.z : which == ir::Special::ThreadY ? size.y : size.x);
  int* results = m.result<int>(step);
  // In floats, which divide in SIMD and are exact at these sizes.
  for (int lane = 0, first = int(m.warp.index * kWarpSize); lane < int{kWarpSize}; ++lane) {
    const auto row = int(float(first + lane) / stride);
    results[lane] = row - int(float(row) / float(period)) * period;
  }
}

void vote(Machine& m, const Step& step) {
  const Mask asked = step.inst->op == Op::Vote ? *m.arg<Mask>(step, 0) : exec::kAllLanes;
  std::fill_n(m.result<Mask>(step), kWarpSize, m.lanes & asked);
}

void permute(Machine& m, const Step& step) {
  const uint32_t* __restrict values = m.arg<uint32_t>(step, 0);
  const uint32_t* __restrict sources = m.arg<uint32_t>(step, 1);
  uint32_t* __restrict results = m.result<uint32_t>(step);
  for (unsigned lane = 0; lane < kWarpSize; ++lane) results[lane] = values[sources[lane] % kWarpSize];
}

void present(Machine& m, const Step& step) {
  Mask absent = m.warp.live & ~m.lanes;
  if (absent) {
    Mask named = 0;
    for (const unsigned lane : LanesOf(m.lanes)) named |= m.arg<Mask>(step, 0)[lane];
    absent &= named;
  }
  *m.result<Mask>(step) = absent ? 0 : exec::kAllLanes;
}

template <typename T>
void combine(Machine& m, const Step& step) {
  exec::combine(step.inst->attribute.as<ir::Collective>(), m.lanes, m.arg<Mask>(step, 0), m.arg<T>(step, 1),
                m.result<uint32_t>(step));
}

void atomic(Machine& m, const Step& step) {
  exec::atomic(*m.warp.block, step.inst->attribute.as<ir::Access>(), m.begin(step), m.arg(step, 1), m.arg(step, 2),
               m.arg(step, step.inst->args.size() - 1), m.result(step));
}

// Routines and mma take their values side by side.
void call_out(Machine& m, const Step& step) {
  const ir::Inst& inst = *step.inst;
  const ir::Function& function = m.program.function;
  const bool is_mma = inst.op == Op::Mma;
  const Mask lanes = is_mma ? m.lanes : m.begin(step);
  exec::Lanes args[ir::kMaxOperands];
  exec::Lanes results[ir::kMaxResults];
  for (size_t i = !is_mma; lanes && i < inst.args.size(); ++i) {
    std::memcpy(&args[i - !is_mma], m.arg(step, i), bytes_of(function.type(inst.args[i])));
  }
  if (is_mma) {
    exec::mma(inst.attribute.as<ir::MmaShape>(), args, results);
  } else {
    exec::call_routine(inst.attribute.as<ir::RoutineUse>(), m.warp, lanes, args, results, inst.result_count);
  }
  for (unsigned i = 0; i < inst.result_count; ++i) {
    std::memcpy(m.result(step, i), &results[i], bytes_of(function.type(inst.result(i))));
  }
}

void trap(Machine& m, const Step& step) {
  if (m.begin(step)) throw exec::fault(step.inst->attribute.as<Failure>());
}

void fence(Machine&, const Step&) { std::atomic_thread_fence(std::memory_order_seq_cst); }

void nothing(Machine&, const Step&) {}

Handler broadcast_handler(Type type) {
  if (type == Type::B16) return vectorized<broadcast<uint16_t>>();
  return type == Type::B32 ? vectorized<broadcast<uint32_t>>() : vectorized<broadcast<uint64_t>>();
}

}  // namespace

Handler move_handler(Type type) {
  switch (type) {
    case Type::B1: return move_predicate;
    case Type::B16: return vectorized<move<uint16_t>>();
    case Type::B32: return vectorized<move<uint32_t>>();
    case Type::B64: break;
  }
  return vectorized<move<uint64_t>>();
}

Handler handler_of(const ir::Function& function, const ir::Inst& inst) {
  const bool is_wide = !inst.args.empty() && function.type(inst.args.back()) == Type::B64;
  switch (inst.op) {
    case Op::Special:
      if (!exec::field_of(inst.attribute.as<ir::Special>())) return vectorized<number_lanes>();
      [[fallthrough]];
    case Op::Param:
    case Op::Symbol: return broadcast_handler(function.type(inst.result()));
    case Op::Load:
    case Op::Store: return access_handler(inst);
    case Op::Atomic: return atomic;
    case Op::Fence: return inst.attribute.as<ir::Access>().scope == ir::Scope::Block ? nothing : fence;
    case Op::ActiveMask:
    case Op::Vote: return vectorized<vote>();
    case Op::Permute: return vectorized<permute>();
    case Op::Combine: return is_wide ? combine<uint64_t> : combine<uint32_t>;
    case Op::Present: return present;
    case Op::Mma:
    case Op::Routine: return call_out;
    case Op::Trap: return trap;
    case Op::Note: return nothing;
    case Op::Post: return is_wide ? vectorized<post<uint64_t>>() : vectorized<post<uint32_t>>();
    case Op::Collect: return collect;
#include "ir/lanewise_cases.inc"
      return ir::flushing(function, inst) == ir::Flushing::On ? in_own_mode<true> : in_own_mode<false>;
    // These end a chain of steps,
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
