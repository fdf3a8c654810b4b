#pragma once

#include <cstdint>
#include <string_view>

#include "ptx/types.hpp"

namespace softwarp::ptx {

// REGISTER(Name, spelling, type, whether it has .x .y .z .w, how many are numbered at the spelling's #, least target)
#define SOFTWARP_SPECIAL_REGISTERS(REGISTER)                                \
  REGISTER(Thread, "%tid", U32, true, 0, 10)                                \
  REGISTER(BlockSize, "%ntid", U32, true, 0, 10)                            \
  REGISTER(Block, "%ctaid", U32, true, 0, 10)                               \
  REGISTER(GridSize, "%nctaid", U32, true, 0, 10)                           \
  REGISTER(Lane, "%laneid", U32, false, 0, 10)                              \
  REGISTER(Warp, "%warpid", U32, false, 0, 10)                              \
  REGISTER(WarpCount, "%nwarpid", U32, false, 0, 20)                        \
  REGISTER(Processor, "%smid", U32, false, 0, 10)                           \
  REGISTER(ProcessorCount, "%nsmid", U32, false, 0, 20)                     \
  REGISTER(GridId, "%gridid", U64, false, 0, 10)                            \
  REGISTER(LanesEqual, "%lanemask_eq", U32, false, 0, 20)                   \
  REGISTER(LanesUpTo, "%lanemask_le", U32, false, 0, 20)                    \
  REGISTER(LanesBelow, "%lanemask_lt", U32, false, 0, 20)                   \
  REGISTER(LanesFrom, "%lanemask_ge", U32, false, 0, 20)                    \
  REGISTER(LanesAbove, "%lanemask_gt", U32, false, 0, 20)                   \
  REGISTER(Clock, "%clock", U32, false, 0, 10)                              \
  REGISTER(ClockHigh, "%clock_hi", U32, false, 0, 20)                       \
  REGISTER(Clock64, "%clock64", U64, false, 0, 20)                          \
  REGISTER(Timer, "%globaltimer", U64, false, 0, 30)                        \
  REGISTER(TimerLow, "%globaltimer_lo", U32, false, 0, 30)                  \
  REGISTER(TimerHigh, "%globaltimer_hi", U32, false, 0, 30)                 \
  REGISTER(Counter, "%pm#", U32, false, 8, 10)                              \
  REGISTER(Counter64, "%pm#_64", U64, false, 8, 50)                         \
  REGISTER(Environment, "%envreg#", B32, false, 32, 10)                     \
  REGISTER(DynamicShared, "%dynamic_smem_size", U32, false, 0, 20)          \
  REGISTER(TotalShared, "%total_smem_size", U32, false, 0, 20)              \
  REGISTER(AggregateShared, "%aggr_smem_size", U32, false, 0, 90)           \
  REGISTER(ReservedBegin, "%reserved_smem_offset_begin", B32, false, 0, 80) \
  REGISTER(ReservedEnd, "%reserved_smem_offset_end", B32, false, 0, 80)     \
  REGISTER(ReservedCap, "%reserved_smem_offset_cap", B32, false, 0, 80)     \
  REGISTER(Reserved, "%reserved_smem_offset_#", B32, false, 2, 80)          \
  REGISTER(Graph, "%current_graph_exec", U64, false, 0, 50)                 \
  REGISTER(IsExplicitCluster, "%is_explicit_cluster", Pred, false, 0, 90)   \
  REGISTER(Cluster, "%clusterid", U32, true, 0, 90)                         \
  REGISTER(ClusterCount, "%nclusterid", U32, true, 0, 90)                   \
  REGISTER(BlockInCluster, "%cluster_ctaid", U32, true, 0, 90)              \
  REGISTER(ClusterSize, "%cluster_nctaid", U32, true, 0, 90)                \
  REGISTER(RankInCluster, "%cluster_ctarank", U32, false, 0, 90)            \
  REGISTER(ClusterVolume, "%cluster_nctarank", U32, false, 0, 90)

enum class SpecialRegister : uint8_t {
#define REGISTER(name, ...) name,
  SOFTWARP_SPECIAL_REGISTERS(REGISTER)
#undef REGISTER
};

struct SpecialRegisterInfo {
  std::string_view spelling;
  Type type;
  bool is_vector;
  uint8_t count;
  uint8_t target;
};

inline constexpr SpecialRegisterInfo kSpecialRegisters[] = {
#define REGISTER(name, spelling, type, ...) {spelling, Type::type, __VA_ARGS__},
    SOFTWARP_SPECIAL_REGISTERS(REGISTER)
#undef REGISTER
};

}  // namespace softwarp::ptx
