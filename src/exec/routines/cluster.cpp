// barrier.cluster and setmaxnreg.
#include "exec/cluster.hpp"

#include "exec/routine.hpp"

namespace softwarp::exec {
namespace {

// How many registers each thread of each warp has, or 0 if it has those that it was launched with.
struct RegisterCounts final : BlockState {
  std::array<uint32_t, kMaxWarps> of_warp{};
};

}  // namespace

// The variant says whether the arrival releases.
void cluster_arrive(const RoutineCall& call) { call.warp.block->cluster->arrive(call.warp, call.mask, call.variant); }

void cluster_wait(const RoutineCall& call) {
  call.results[0].b1 = call.warp.block->cluster->try_wait(call.warp, call.mask);
}

// Takes the count that the warp wants, and says whether the block's pool has enough. The variant is the count at
// launch.
void set_registers(const RoutineCall& call) {
  Block& block = *call.warp.block;
  auto& counts = block.cluster->state<RegisterCounts>(block).of_warp;
  const uint32_t wanted = call.args[0].b32[*LanesOf(call.mask)];
  const auto held_by = [&](unsigned warp) { return counts[warp] ? counts[warp] : call.variant; };
  uint32_t total = wanted;
  for (unsigned w = 0; w < block.warp_count; ++w) {
    if (w != call.warp.index && block.warps[w].live) total += held_by(w);
  }
  if (total > call.variant * block.warp_count) return;
  if (wanted < held_by(call.warp.index)) ++block.phases;
  counts[call.warp.index] = wanted;
  call.results[0].b1 = call.mask;
}

}  // namespace softwarp::exec
