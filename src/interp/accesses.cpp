#include <algorithm>
#include <atomic>

#include "interp/program.hpp"
#include "support/host/processor.hpp"

namespace softwarp::interp {
namespace {

using exec::kWarpSize;
using exec::LanesOf;
using exec::Mask;
using ir::Space;

// Host addresses for the lanes of an access, once they are known to be aligned and, in local memory, in range.
// `word_step` is the distance between the words of one lane's data.
struct Targets {
  alignas(64) uint64_t addresses[kWarpSize];
  size_t word_step = 4;
};

template <typename Address>
[[noreturn, gnu::noinline]] void refuse(const Activation& m, const Address* addresses, Mask lanes, unsigned bytes) {
  for (const unsigned lane : LanesOf(lanes)) {
    if (addresses[lane] % bytes)
      fail(Failure::MisalignedAddress, "misaligned {}-byte access at {:#x}", bytes, addresses[lane]);
  }
  fail(Failure::IllegalAddress, "access past a thread's {} bytes of local memory", m.warp.block->local_bytes);
}

template <typename Address>
void check(const Activation& m, const Address* addresses, Mask lanes, unsigned bytes, Address last) {
  Mask wrong = 0;
#pragma GCC unroll 1
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    wrong |= Mask((addresses[lane] & (bytes - 1)) != 0 || addresses[lane] > last) << lane;
  }
  if (wrong & lanes) refuse(m, addresses, lanes, bytes);
}

void locate(const Activation& m, const MicroOp& uop, Mask lanes, unsigned bytes, Targets& targets) {
  const Space space = uop.inst->attribute.as<ir::Access>().space;
  const auto* offsets = m.arg<uint32_t>(uop, 1);
  if (space == Space::Shared) {
    check(m, offsets, lanes, bytes, UINT32_MAX);
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      targets.addresses[lane] = uint64_t(exec::shared_pointer(*m.warp.block, offsets[lane]));
    }
  } else if (space == Space::Local) {
    if (lanes && m.warp.block->local_bytes < bytes) refuse(m, offsets, lanes, bytes);
    check(m, offsets, lanes, bytes, m.warp.block->local_bytes - bytes);
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      targets.addresses[lane] = uint64_t(exec::local_pointer(m.warp, lane, offsets[lane]));
    }
    targets.word_step = size_t{4} * kWarpSize;
  } else {
    std::memcpy(targets.addresses, m.arg(uop, 1), sizeof targets.addresses);
    check(m, targets.addresses, lanes, bytes, UINT64_MAX);
  }
}

bool is_contiguous(const Targets& targets, size_t stride) {
  uint64_t differences = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    differences |= targets.addresses[lane] - targets.addresses[0] - lane * stride;
  return !differences;
}

// Moves one element of each lane between memory and a value's lanes.
template <bool stores, typename Element, typename Held>
void transfer(const Targets& targets, Mask lanes, bool are_adjacent, size_t offset, Held* __restrict values) {
  const size_t skip = offset / 4 * targets.word_step + offset % 4;
  if (!stores && lanes != exec::kAllLanes) std::fill_n(values, kWarpSize, 0);
  if (sizeof(Element) == 8 && targets.word_step != 4) {
    for (const unsigned lane : LanesOf(lanes)) {
      for (size_t word = 0; word < 2; ++word) {
        void* cell = reinterpret_cast<void*>(targets.addresses[lane] + skip + word * targets.word_step);
        void* value = reinterpret_cast<std::byte*>(values + lane) + 4 * word;
        std::memcpy(stores ? cell : value, stores ? value : cell, 4);
      }
    }
  } else if (are_adjacent) {
    Element* __restrict cells = reinterpret_cast<Element*>(targets.addresses[0] + skip);
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      if (stores) {
        cells[lane] = Element(values[lane]);
      } else {
        values[lane] = cells[lane];
      }
    }
  } else {
    // Other threads may be watching.
    for (const unsigned lane : LanesOf(lanes)) {
      const std::atomic_ref cell(*reinterpret_cast<Element*>(targets.addresses[lane] + skip));
      if (stores) {
        cell.store(Element(values[lane]), std::memory_order_relaxed);
      } else {
        values[lane] = cell.load(std::memory_order_relaxed);
      }
    }
  }
}

template <bool stores, typename Element>
void access(Activation& m, const MicroOp& uop) {
  const ir::Inst& inst = *uop.inst;
  const size_t count = stores ? inst.args.size() - 2 : inst.result_count;
  const Mask lanes = m.begin(uop);
  Targets targets;
  locate(m, uop, lanes, count * sizeof(Element), targets);
  const ir::Order order = inst.attribute.as<ir::Access>().order;
  const bool are_adjacent =
      lanes == exec::kAllLanes && order == ir::Order::Weak && is_contiguous(targets, sizeof(Element));
  if (ir::releases(order)) std::atomic_thread_fence(std::memory_order_release);
  for (size_t i = 0; i < count; ++i) {
    const auto with = [&]<typename Held>(Held* values) {
      if constexpr (sizeof(Held) >= sizeof(Element))
        transfer<stores, Element>(targets, lanes, are_adjacent, i * sizeof(Element), values);
    };
    switch (m.program.function.type(stores ? inst.args[2 + i] : inst.result(i))) {
      case ir::Type::B16: with(m.arg<uint16_t>(uop, 2 + i)); break;
      case ir::Type::B32: with(m.arg<uint32_t>(uop, 2 + i)); break;
      case ir::Type::B64: with(m.arg<uint64_t>(uop, 2 + i)); break;
      case ir::Type::B1: break;  // the verifier refuses it
    }
  }
  if (ir::acquires(order)) std::atomic_thread_fence(std::memory_order_acquire);
}

template <typename Element>
Handler handler(bool stores) {
  return stores ? host::vectorized<access<true, Element>>() : host::vectorized<access<false, Element>>();
}

}  // namespace

Handler access_handler(const ir::Inst& inst) {
  const bool stores = inst.op == ir::Op::Store;
  switch (inst.attribute.as<ir::Access>().bytes) {
    case 1: return handler<uint8_t>(stores);
    case 2: return handler<uint16_t>(stores);
    case 4: return handler<uint32_t>(stores);
    default: return handler<uint64_t>(stores);
  }
}

}  // namespace softwarp::interp
