#include "lower/special_registers.hpp"

#include "ir/routines.hpp"
#include "lower/cluster.hpp"
#include "lower/function_state.hpp"
#include "ptx/special_registers.hpp"

namespace softwarp::lower {
namespace {

constexpr uint32_t kWarpsInProcessor = 64;
constexpr uint32_t kSharedGranule = 128;

Value low(Context& c, Value value) { return c.resize(value, Type::B32); }
Value high(Context& c, Value value) { return low(c, c.shr_u(value, 32)); }

}  // namespace

Value read_special_register(Context& c, const ptx::Operand& operand) {
  using ir::Special;
  using Register = ptx::SpecialRegister;
  const uint64_t number = operand.value.bits;
  const auto component = [&](Special x) { return number == 3 ? c.u32(0) : c.special(Special(unsigned(x) + number)); };
  const auto by_cluster = [&](Op op, Special x) {
    return number == 3 ? c.u32(0) : c.op(op, {component(x), component(Special::ClusterSizeX)});
  };
  const auto from_lane = [&](uint32_t bits) { return c.shl(c.u32(bits), c.special(Special::Lane)); };
  const auto time = [&](ir::RoutineId clock) { return c.routine(clock, Type::B64, {}); };
  switch (Register(operand.index)) {
    case Register::Thread: return component(Special::ThreadX);
    case Register::BlockSize: return component(Special::BlockSizeX);
    case Register::Block: return component(Special::BlockX);
    case Register::GridSize: return component(Special::GridSizeX);
    case Register::Cluster: return by_cluster(Op::DivU, Special::BlockX);
    case Register::ClusterCount: return by_cluster(Op::DivU, Special::GridSizeX);
    case Register::BlockInCluster: return by_cluster(Op::RemU, Special::BlockX);
    case Register::ClusterSize: return component(Special::ClusterSizeX);
    case Register::ClusterVolume: return read_cluster_volume(c);
    case Register::RankInCluster: return c.special(Special::ClusterRank);
    case Register::IsExplicitCluster: return c.ne(c.special(Special::IsExplicitCluster), 0);
    case Register::Lane: return c.special(Special::Lane);
    case Register::Warp: return c.special(Special::Warp);
    case Register::WarpCount: return c.u32(kWarpsInProcessor);
    case Register::Processor: return c.special(Special::Processor);
    case Register::ProcessorCount: return c.special(Special::ProcessorCount);
    case Register::GridId: return c.special(Special::GridId);
    case Register::LanesEqual: return from_lane(1);
    case Register::LanesUpTo: return c.bit_not(from_lane(~1U));
    case Register::LanesBelow: return c.bit_not(from_lane(~0U));
    case Register::LanesFrom: return from_lane(~0U);
    case Register::LanesAbove: return from_lane(~1U);
    case Register::Clock: return low(c, time(ir::RoutineId::Clock));
    case Register::ClockHigh: return high(c, time(ir::RoutineId::Clock));
    case Register::Clock64: return time(ir::RoutineId::Clock);
    case Register::Timer: return time(ir::RoutineId::GlobalTimer);
    case Register::TimerLow: return low(c, time(ir::RoutineId::GlobalTimer));
    case Register::TimerHigh: return high(c, time(ir::RoutineId::GlobalTimer));
    case Register::Environment:
      if (number != 1 && number != 2) return c.u32(0);
      return (number == 1 ? high : low)(c, c.special(Special::GridWorkspace));
    case Register::DynamicShared: return c.special(Special::DynamicSharedBytes);
    case Register::TotalShared:
    case Register::AggregateShared: {
      const uint32_t padded = c.state().unit().dynamic_shared_offset() + kSharedGranule - 1;
      return c.bit_and(c.add(c.special(Special::DynamicSharedBytes), padded), ~uint64_t{kSharedGranule - 1});
    }
    case Register::ReservedEnd:
    case Register::ReservedCap: return c.u32(c.state().unit().reserved_shared_bytes());
    // Reserved memory comes first. Cooperative groups take this offset for an address.
    case Register::Reserved: return own_shared_address(c, c.u32(0));
    // No counter runs, and no graph is launched from the device.
    case Register::Counter:
    case Register::Counter64:
    case Register::ReservedBegin:
    case Register::Graph: break;
  }
  return c.constant(ir_type(operand.type), 0);
}

}  // namespace softwarp::lower
