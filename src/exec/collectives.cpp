#include "exec/collectives.hpp"

#include <algorithm>

namespace softwarp::exec {
namespace {

using ir::Collective;

uint32_t reduce(Collective kind, uint32_t a, uint32_t b) {
  switch (kind) {
    case Collective::Add: return a + b;
    case Collective::MinS: return std::min(int32_t(a), int32_t(b));
    case Collective::MaxS: return std::max(int32_t(a), int32_t(b));
    case Collective::MinU: return std::min(a, b);
    case Collective::MaxU: return std::max(a, b);
    case Collective::And: return a & b;
    case Collective::Xor: return a ^ b;
    case Collective::Ballot:
    case Collective::Or: return a | b;
    case Collective::Meet:
    case Collective::Align:
    case Collective::Shuffle:
    case Collective::Match: break;
  }
  fail(Failure::Internal, "this collective is no reduction");
}

}  // namespace

template <typename T>
void combine(Collective kind, Mask lanes, const uint32_t* members, const T* values, uint32_t* results) {
  Mask known_group = 0;
  uint32_t total = 0;
  for (const unsigned lane : LanesOf(lanes)) {
    const Mask group = (members[lane] & lanes) | 1U << lane;
    if (kind == Collective::Match) {
      Mask same = 0;
      for (unsigned other = 0; other < kWarpSize; ++other) same |= Mask{values[other] == values[lane]} << other;
      total = same & group;
    } else if (group != known_group) {
      const auto term = [&](unsigned other) {
        return uint32_t(values[other]) << (kind == Collective::Ballot ? other : 0);
      };
      total = term(lane);
      for (const unsigned other : LanesOf(group & ~(1U << lane))) total = reduce(kind, total, term(other));
      known_group = group;
    }
    results[lane] = total;
  }
}

template void combine(Collective, Mask, const uint32_t*, const uint32_t*, uint32_t*);
template void combine(Collective, Mask, const uint32_t*, const uint64_t*, uint32_t*);

}  // namespace softwarp::exec
