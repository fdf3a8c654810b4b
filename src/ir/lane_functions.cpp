#include "ir/lane_functions.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/scalar_operations.hpp"
#include "support/host/vectors.hpp"

namespace softwarp::ir {
namespace {

using namespace scalar;

// Predicates are bits of a mask, and all else is an array.
template <typename T>
T get(const void* lanes, unsigned lane) {
  if constexpr (std::is_same_v<T, bool>) {
    return *static_cast<const uint32_t*>(lanes) >> lane & 1;
  } else {
    return static_cast<const T*>(lanes)[lane];
  }
}

template <typename Result, typename Operation, typename... Args>
void apply(void* result, const void* a, const void* b, const void* c) {
  const void* const args[] = {a, b, c};
  const auto on_lane = [&]<size_t... i>(unsigned lane, std::index_sequence<i...>) {
    return Result(Operation{}(get<Args>(args[i], lane)...));
  };
  uint32_t mask = 0;
#pragma GCC ivdep     // a lane touches only its own elements
#pragma GCC unroll 1  // left whole for the vectoriser
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const Result value = on_lane(lane, std::index_sequence_for<Args...>{});
    if constexpr (std::is_same_v<Result, bool>) {
      mask |= uint32_t{value} << lane;
    } else {
      static_cast<Result*>(result)[lane] = value;
    }
  }
  if constexpr (std::is_same_v<Result, bool>) *static_cast<uint32_t*>(result) = mask;
}

template <typename Result, typename... Args, typename Operation>
LaneFunction each(Operation) {
  return host::vectorized<apply<Result, Operation, Args...>>();
}

template <typename Operation>
void on_masks(void* result, const void* a, const void* b, const void* c) {
  *static_cast<uint32_t*>(result) =
      Operation{}(static_cast<const uint32_t*>(a), static_cast<const uint32_t*>(b), static_cast<const uint32_t*>(c));
}

LaneFunction predicate_function(Op op) {
  constexpr auto wrap = []<typename Operation>(Operation) -> LaneFunction { return on_masks<Operation>; };
  switch (op) {
    case Op::And: return wrap([](auto* a, auto* b, auto*) { return *a & *b; });
    case Op::Or: return wrap([](auto* a, auto* b, auto*) { return *a | *b; });
    case Op::Xor: return wrap([](auto* a, auto* b, auto*) { return *a ^ *b; });
    case Op::Select: return wrap([](auto* p, auto* a, auto* b) { return (*p & *a) | (~*p & *b); });
    default: return nullptr;
  }
}

template <typename T>
LaneFunction integer_function(Op op) {
  using S = Signed<T>;
  switch (op) {
    case Op::Add: return each<T, T, T>([](T a, T b) { return a + b; });
    case Op::Sub: return each<T, T, T>([](T a, T b) { return a - b; });
    case Op::Mul: return each<T, T, T>([](T a, T b) { return 1U * a * b; });
    case Op::MulHiS: return each<S, S, S>([](S a, S b) { return multiply_high(a, b); });
    case Op::MulHiU: return each<T, T, T>([](T a, T b) { return multiply_high(a, b); });
    case Op::DivS: return each<S, S, S>([](S a, S b) { return quotient(a, b); });
    case Op::DivU: return each<T, T, T>([](T a, T b) { return quotient(a, b); });
    case Op::RemS: return each<S, S, S>([](S a, S b) { return scalar::remainder(a, b); });
    case Op::RemU: return each<T, T, T>([](T a, T b) { return scalar::remainder(a, b); });
    case Op::MinS: return each<S, S, S>([](S a, S b) { return a < b ? a : b; });
    case Op::MinU: return each<T, T, T>([](T a, T b) { return a < b ? a : b; });
    case Op::MaxS: return each<S, S, S>([](S a, S b) { return a > b ? a : b; });
    case Op::MaxU: return each<T, T, T>([](T a, T b) { return a > b ? a : b; });
    case Op::And: return each<T, T, T>([](T a, T b) { return a & b; });
    case Op::Or: return each<T, T, T>([](T a, T b) { return a | b; });
    case Op::Xor: return each<T, T, T>([](T a, T b) { return a ^ b; });
    case Op::Shl: return each<T, T, T>([](T a, T b) { return T(a << (b % kBits<T>)) & T(-T(b < kBits<T>)); });
    case Op::ShrU: return each<T, T, T>([](T a, T b) { return T(a >> (b % kBits<T>)) & T(-T(b < kBits<T>)); });
    case Op::ShrS: return each<S, S, T>([](S a, T b) { return a >> (b < kBits<T> ? b : T(kBits<T> - 1)); });
    case Op::Popc: return each<T, T>([](T a) { return std::popcount(a); });
    case Op::Clz: return each<T, T>([](T a) { return std::countl_zero(a); });
    case Op::Brev: return each<T, T>([](T a) { return reverse_bits(a); });
    case Op::Eq: return each<bool, T, T>([](T a, T b) { return a == b; });
    case Op::Ne: return each<bool, T, T>([](T a, T b) { return a != b; });
    case Op::LtS: return each<bool, S, S>([](S a, S b) { return a < b; });
    case Op::LtU: return each<bool, T, T>([](T a, T b) { return a < b; });
    case Op::LeS: return each<bool, S, S>([](S a, S b) { return a <= b; });
    case Op::LeU: return each<bool, T, T>([](T a, T b) { return a <= b; });
    case Op::Select: return each<T, bool, T, T>([](bool p, T a, T b) { return b ^ ((a ^ b) & T(-T(p))); });
    default: return nullptr;
  }
}

template <typename T, unsigned relations>
LaneFunction comparison() {
  return each<bool, Float<T>, Float<T>>([](Float<T> a, Float<T> b) {
    // An unordered relation is the opposite of an ordered one.
    constexpr bool kIsNegated = relations & kUnordered;
    constexpr unsigned kOrdered = kIsNegated ? ~relations : relations;
    return kIsNegated != bool((bool(kOrdered & kLess) & (a < b)) | (bool(kOrdered & kEqual) & (a == b)) |
                              (bool(kOrdered & kGreater) & (a > b)));
  });
}

template <typename T, unsigned... all>
LaneFunction comparison(unsigned relations, std::integer_sequence<unsigned, all...>) {
  constexpr LaneFunction (*kChoices[])() = {comparison<T, all>...};
  return kChoices[relations]();
}

template <typename T>
LaneFunction float_function(LaneOperation operation) {
  using F = Float<T>;
  switch (operation.op) {
    case Op::FAdd: return each<F, F, F>([](F a, F b) { return a + b; });
    case Op::FSub: return each<F, F, F>([](F a, F b) { return a - b; });
    case Op::FMul: return each<F, F, F>([](F a, F b) { return a * b; });
    case Op::FDiv: return each<F, F, F>([](F a, F b) { return a / b; });
    case Op::FFma: return each<F, F, F, F>([](F a, F b, F c) { return std::fma(a, b, c); });
    case Op::FSqrt: return each<F, F>([](F a) { return std::sqrt(a); });
    case Op::FRound: return each<F, F>([](F a) { return std::nearbyint(a); });
    case Op::FMin: return each<T, T, T>([](T a, T b) { return extreme<false>(a, b); });
    case Op::FMax: return each<T, T, T>([](T a, T b) { return extreme<true>(a, b); });
    case Op::FNeg: return each<T, T>([](T a) { return a ^ kSign<T>; });
    case Op::FAbs: return each<T, T>([](T a) { return a & ~kSign<T>; });
    case Op::FCmp: return comparison<T>(operation.variant, std::make_integer_sequence<unsigned, 16>{});
    default: return nullptr;
  }
}

template <typename To, typename From>
LaneFunction conversion(Op op) {
  constexpr auto same = [](auto a) { return a; };
  if constexpr (std::is_same_v<From, bool>) {
    return op == Op::ZExt ? each<To, bool>(same) : each<To, bool>([](bool a) { return -To(a); });
  } else {
    if (op == Op::ZExt || op == Op::Trunc) return each<To, From>(same);
    if (op == Op::SExt) return each<To, Signed<From>>(same);
    if constexpr (sizeof(To) >= 4 && sizeof(From) >= 4) {
      switch (op) {
        case Op::SToF: return each<Float<To>, Signed<From>>(same);
        case Op::UToF:
          // The usual vector sequences give -0 for 0 when rounding down.
          return each<Float<To>, From>([](From a) { return std::fabs(Float<To>(a)); });
        case Op::FToS: return each<To, Float<From>>([](Float<From> a) { return saturate<Signed<To>>(a); });
        case Op::FToU: return each<To, Float<From>>([](Float<From> a) { return saturate<To>(a); });
        case Op::FExt:
        case Op::FTrunc: return each<Float<To>, Float<From>>(same);
        default: break;
      }
    }
    return nullptr;
  }
}

template <typename From>
LaneFunction conversion_from(LaneOperation operation) {
  switch (operation.result) {
    case Type::B16: return conversion<uint16_t, From>(operation.op);
    case Type::B32: return conversion<uint32_t, From>(operation.op);
    case Type::B64: return conversion<uint64_t, From>(operation.op);
    default: return nullptr;
  }
}

[[SOFTWARP_VECTORS]] void widen_halves(void* result, const void* a, const void*, const void*) {
  for (size_t i = 0; i < kWarpSize; i += 8)
    host::store(static_cast<float*>(result) + i,
                host::widen(host::load<host::Halves>(static_cast<const uint16_t*>(a) + i)));
}

[[SOFTWARP_VECTORS]] void narrow_to_halves(void* result, const void* a, const void*, const void*) {
  for (size_t i = 0; i < kWarpSize; i += 8) {
    const auto x = host::load<host::Floats>(static_cast<const float*>(a) + i);
    host::store(static_cast<uint16_t*>(result) + i, host::narrow(host::canonical(x)));
  }
}

// For a processor whose floats are not a GPU's: the operations that need putting right, or null.
LaneFunction corrected_function(LaneOperation operation) {
  using F = float;
  using D = double;
  const bool flushes = operation.variant;
  if (operation.op == Op::FTrunc && flushes) return each<F, D>([](D a) { return unflush(F(a), F(a + a)); });
  if (operation.operand == Type::B32 && flushes) {
    if (operation.op == Op::FMul) return each<F, F, F>([](F a, F b) { return unflush(a * b, (a + a) * b); });
    if (operation.op == Op::FDiv) return each<F, F, F>([](F a, F b) { return unflush(a / b, (a + a) / b); });
    if (operation.op == Op::FFma)
      return each<F, F, F, F>([](F a, F b, F c) { return unflush(std::fma(a, b, c), std::fma(a + a, b, c + c)); });
  }
  if (operation.operand != Type::B64) return nullptr;
  switch (operation.op) {
    case Op::FAdd: return each<D, D, D>([](D a, D b) { return with_gpu_nan(a + b, a, b); });
    case Op::FSub: return each<D, D, D>([](D a, D b) { return with_gpu_nan(a - b, a, b); });
    case Op::FMul: return each<D, D, D>([](D a, D b) { return with_gpu_nan(a * b, a, b); });
    case Op::FDiv: return each<D, D, D>([](D a, D b) { return with_gpu_nan(a / b, a, b); });
    case Op::FFma: return each<D, D, D, D>([](D a, D b, D c) { return with_gpu_nan(std::fma(a, b, c), a, b, c); });
    case Op::FSqrt: return each<D, D>([](D a) { return with_gpu_nan(std::sqrt(a), a); });
    default: return nullptr;
  }
}

LaneFunction word_function(LaneOperation operation) {
  using W = uint32_t;
  switch (operation.op) {
    case Op::Prmt: return each<W, W, W, W>([](W a, W b, W c) { return permute_bytes(a, b, c); });
    case Op::FFlush: return each<W, W>([](W a) { return flush(a); });
    case Op::FCanonical: return each<W, W>([](W a) { return canonical(a); });
    case Op::FToHalf: return narrow_to_halves;
    case Op::Dp4a:
      switch (operation.variant) {
        case 0: return each<W, W, W, W>([](W a, W b, W c) { return dot_bytes<false, false>(a, b, c); });
        case 1: return each<W, W, W, W>([](W a, W b, W c) { return dot_bytes<true, false>(a, b, c); });
        case 2: return each<W, W, W, W>([](W a, W b, W c) { return dot_bytes<false, true>(a, b, c); });
        default: return each<W, W, W, W>([](W a, W b, W c) { return dot_bytes<true, true>(a, b, c); });
      }
    case Op::FMin:
    case Op::FMax:
      // These only choose an operand, which the processor's flush mode would leave as it is.
      if (!operation.variant) return nullptr;
      return operation.op == Op::FMin ? each<W, W, W>([](W a, W b) { return extreme<false>(flush(a), flush(b)); })
                                      : each<W, W, W>([](W a, W b) { return extreme<true>(flush(a), flush(b)); });
    default: return nullptr;
  }
}

template <typename T>
LaneFunction function_on(LaneOperation operation) {
  LaneFunction found = nullptr;
  if constexpr (sizeof(T) == 2) found = operation.op == Op::HalfToF ? widen_halves : nullptr;
  if constexpr (sizeof(T) == 4) found = word_function(operation);
  if constexpr (sizeof(T) >= 4) found = found ? found : float_function<T>(operation);
  found = found ? found : integer_function<T>(operation.op);
  return found ? found : conversion_from<T>(operation);
}

}  // namespace

LaneOperation lane_operation(const Function& function, const Inst& inst) {
  const auto mode = inst.attribute.as<FloatMode>();
  const bool ftz = mode.ftz && !mode.ftz_is_optional;
  const uint8_t variant = inst.op == Op::FCmp ? mode.relations : inst.op == Op::Dp4a ? inst.attribute.bits() : ftz;
  return {inst.op, function.type(inst.result()), function.type(inst.args.back()), variant};
}

LaneFunction lane_function(LaneOperation operation) {
  LaneFunction found = host::kHasGpuFloats ? nullptr : corrected_function(operation);
  if (found) return found;
  switch (operation.operand) {
    case Type::B1:
      found = operation.result == Type::B1 ? predicate_function(operation.op) : conversion_from<bool>(operation);
      break;
    case Type::B16: found = function_on<uint16_t>(operation); break;
    case Type::B32: found = function_on<uint32_t>(operation); break;
    case Type::B64: found = function_on<uint64_t>(operation); break;
  }
  if (!found)
    fail(Failure::Internal, "{} has no lane function on b{}", info(operation.op).text, width(operation.operand));
  return found;
}

}  // namespace softwarp::ir
