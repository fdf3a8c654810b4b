#include "exec/atomics.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "ir/cluster.hpp"
#include "ir/scalar_operations.hpp"
#include "support/host/processor.hpp"
#include "support/small_float.hpp"

namespace softwarp::exec {
namespace {

using ir::AtomicOp;
using namespace ir::scalar;

struct Request {
  const Block& block;
  ir::Space space;
  Mask lanes;
  const void* addresses;
  const void* first;
  const void* second;
  void* old;
  bool flushes = true;  // in global memory
};

[[noreturn, gnu::noinline]] void refuse(uint64_t address, size_t bytes) {
  fail(Failure::MisalignedAddress, "misaligned {}-byte atomic at {:#x}", bytes, address);
}

bool is_in_cluster(const Block& block, uint64_t address) {
  const uint64_t first = reinterpret_cast<uint64_t>(block.shared) - (uint64_t{block.rank} << ir::kRankShift);
  return (address - first) >> ir::kRankShift < block.launch->cluster.volume();
}

// Lanes on neighbouring cells share a compare-and-swap of 16 bytes, since each takes as long as many sums.
template <typename T>
struct Neighbours {
  static constexpr unsigned kCount = sizeof(__uint128_t) / sizeof(T);

  static Mask lanes_from(unsigned first) { return ((1U << kCount) - 1) << first; }

  static bool start_at(unsigned first, Mask lanes, const uint64_t* addresses) {
    if (first + kCount > kWarpSize || lanes_from(first) & ~lanes || addresses[first] % sizeof(__uint128_t))
      return false;
    for (unsigned i = 1; i < kCount; ++i) {
      if (addresses[first + i] != addresses[first] + i * sizeof(T)) return false;
    }
    return true;
  }

  template <typename Update>
  static void apply(unsigned first, uint64_t address, T* old, Update update) {
    std::array<T, kCount> cells;
    for (unsigned i = 0; i < kCount; ++i)
      cells[i] = std::atomic_ref(reinterpret_cast<T*>(address)[i]).load(std::memory_order_relaxed);
    while (true) {
      const auto seen = std::bit_cast<__uint128_t>(cells);
      for (unsigned i = 0; i < kCount; ++i) cells[i] = update(old[first + i] = cells[i], first + i, false);
      const __uint128_t found =
          host::compare_and_swap(reinterpret_cast<__uint128_t*>(address), seen, std::bit_cast<__uint128_t>(cells));
      if (found == seen) return;
      cells = std::bit_cast<decltype(cells)>(found);
    }
  }
};

// update(old, lane, is_shared) gives a cell's new value. One thread runs a cluster, so shared cells need no lock.
template <typename T, typename Update>
void apply(const Request& request, Update update) {
  T* const old = static_cast<T*>(request.old);
  if (request.space == ir::Space::Shared) {
    const Block block = request.block;  // A copy, which the stores below cannot change.
    const auto* offsets = static_cast<const uint32_t*>(request.addresses);
    const auto visit = [&](unsigned lane, uint32_t address) {
      if (address % sizeof(T)) refuse(address, sizeof(T));
      T& cell = *reinterpret_cast<T*>(shared_pointer(block, address));
      const T seen = cell;
      cell = update(seen, lane, true);
      old[lane] = seen;
    };
    if (request.lanes != kAllLanes) {
      for (const unsigned lane : LanesOf(request.lanes)) visit(lane, offsets[lane]);
      return;
    }
    // Many virtual machines let no load pass a store whose address is unknown, so addresses are loaded well ahead.
    for (unsigned first = 0; first < kWarpSize; first += 8) {
      uint32_t batch[8];
#pragma GCC unroll 8
      for (unsigned i = 0; i < 8; ++i) batch[i] = offsets[first + i];
#pragma GCC unroll 8
      for (unsigned i = 0; i < 8; ++i) visit(first + i, batch[i]);
    }
    return;
  }
  const auto* addresses = static_cast<const uint64_t*>(request.addresses);
  for (Mask left = request.lanes; left;) {
    const unsigned first = std::countr_zero(left);
    const uint64_t address = addresses[first];
    const bool is_shared = is_in_cluster(request.block, address);
    if (!is_shared && Neighbours<T>::start_at(first, left, addresses)) {
      Neighbours<T>::apply(first, address, old, update);
      left &= ~Neighbours<T>::lanes_from(first);
      continue;
    }
    // Lanes in a row that share a cell update it in one step.
    Mask run = 0;
    for (; left && addresses[std::countr_zero(left)] == address; left &= left - 1) run |= left & -left;
    if (address % sizeof(T)) refuse(address, sizeof(T));
    const std::atomic_ref<T> cell(*reinterpret_cast<T*>(address));
    T seen = cell.load(std::memory_order_relaxed);
    T value;
    do {
      value = seen;
      for (const unsigned lane : LanesOf(run)) value = update(old[lane] = value, lane, is_shared);
      if (is_shared) cell.store(value, std::memory_order_relaxed);
    } while (!is_shared && !cell.compare_exchange_weak(seen, value));
  }
}

template <typename T>
T add_floats(T a, T b, bool flushes) {
  if constexpr (sizeof(T) == 4) {
    return canonical(flushes ? flush(bits(real(flush(a)) + real(flush(b)))) : bits(real(a) + real(b)));
  } else {
    const double sum = real(a) + real(b);
    return bits(host::kHasGpuFloats ? sum : with_gpu_nan(sum, real(a), real(b)));
  }
}

// On one 16-bit float, or on two side by side.
template <typename T>
T update_halves(AtomicOp op, T a, T b) {
  const bool is_half = op == AtomicOp::HalfAdd || op == AtomicOp::HalfMin || op == AtomicOp::HalfMax;
  const SmallFloat format = is_half ? kHalf : kBrain;
  T result = 0;
  for (unsigned shift = 0; shift < kBits<T>; shift += 16) {
    const double x = format.decode(uint16_t(a >> shift));
    const double y = format.decode(uint16_t(b >> shift));
    const double z = op == AtomicOp::HalfAdd || op == AtomicOp::BrainAdd   ? x + y
                     : op == AtomicOp::HalfMin || op == AtomicOp::BrainMin ? real(extreme<false>(bits(x), bits(y)))
                                                                           : real(extreme<true>(bits(x), bits(y)));
    result |= T(T(format.encode(z)) << shift);
  }
  return result;
}

template <typename T>
void dispatch(const Request& request, AtomicOp op) {
  const T* const b = static_cast<const T*>(request.first);
  const T* const c = static_cast<const T*>(request.second);
  const auto with = [&](auto operation) {
    apply<T>(request, [&](T a, unsigned lane, bool) { return T(operation(a, b[lane])); });
  };
  switch (op) {
    case AtomicOp::Add: return with([](T x, T y) { return x + y; });
    case AtomicOp::MinS: return with([](Signed<T> x, Signed<T> y) { return std::min(x, y); });
    case AtomicOp::MaxS: return with([](Signed<T> x, Signed<T> y) { return std::max(x, y); });
    case AtomicOp::MinU: return with([](T x, T y) { return std::min(x, y); });
    case AtomicOp::MaxU: return with([](T x, T y) { return std::max(x, y); });
    case AtomicOp::And: return with([](T x, T y) { return x & y; });
    case AtomicOp::Or: return with([](T x, T y) { return x | y; });
    case AtomicOp::Xor: return with([](T x, T y) { return x ^ y; });
    case AtomicOp::Inc: return with([](T x, T y) { return x >= y ? 0 : x + 1; });
    case AtomicOp::Dec: return with([](T x, T y) { return x == 0 || x > y ? y : x - 1; });
    case AtomicOp::Exch: return with([](T, T y) { return y; });
    case AtomicOp::Cas: return apply<T>(request, [&](T a, unsigned lane, bool) { return a == b[lane] ? c[lane] : a; });
    case AtomicOp::FAdd:
      if constexpr (sizeof(T) >= 4) {
        const host::FloatEnvironment exact;
        return apply<T>(request, [&](T a, unsigned lane, bool is_shared) {
          return add_floats(a, b[lane], request.flushes && !is_shared);
        });
      }
      break;
    case AtomicOp::HalfAdd:
    case AtomicOp::HalfMin:
    case AtomicOp::HalfMax:
    case AtomicOp::BrainAdd:
    case AtomicOp::BrainMin:
    case AtomicOp::BrainMax: {
      const host::FloatEnvironment exact;
      return with([op](T x, T y) { return update_halves(op, x, y); });
    }
    case AtomicOp::None: break;
  }
  fail(Failure::Internal, "there is no such atomic on {} bytes", sizeof(T));
}

void dispatch(const Request& request, AtomicOp op, unsigned bytes) {
  if (bytes == 2) dispatch<uint16_t>(request, op);
  if (bytes == 4) dispatch<uint32_t>(request, op);
  if (bytes == 8) dispatch<uint64_t>(request, op);
}

}  // namespace

void atomic(const Block& block, ir::Access access, Mask lanes, const void* addresses, const void* first,
            const void* second, void* old) {
  if (lanes != kAllLanes) std::memset(old, 0, size_t{access.bytes} * kWarpSize);
  dispatch({block, access.space, lanes, addresses, first, second, old}, access.atomic, access.bytes);
}

// A lane for each element.
void reduce(const Block& block, Reduction reduction, std::byte* to, std::span<const std::byte> from) {
  const size_t size = reduction.element_bytes;
  Lanes addresses;
  Lanes values;
  Lanes old;
  for (size_t done = 0; done < from.size(); done += size * kWarpSize) {
    const size_t count = std::min<size_t>((from.size() - done) / size, kWarpSize);
    std::memcpy(&values, &from[done], count * size);
    for (size_t lane = 0; lane < count; ++lane)
      addresses.b64[lane] = reinterpret_cast<uint64_t>(to + done + lane * size);
    const Mask lanes = kAllLanes >> (kWarpSize - count);
    dispatch({block, ir::Space::Generic, lanes, &addresses, &values, nullptr, &old, reduction.flushes}, reduction.op,
             size);
  }
}

}  // namespace softwarp::exec
