#pragma once

#include "check/bounds.hpp"
#include "check/launch_state.hpp"

namespace softwarp::check {

// One worker's checks of global memory, which interpreted and compiled blocks share.
class GlobalAccesses {
 public:
  explicit GlobalAccesses(LaunchState& launch)
      : bounds(launch), races(launch), footprint(launch.footprint_capacity), launch_(launch) {}

  // Reports the lanes that are out of bounds, and takes them out of the access and its strips.
  Bounds::Valid admit(interp::MemoryAccess& access, Strips& strips, bool is_replay = false) {
    if (const Bounds::Valid* holder = bounds.holder(access, strips)) return *holder;
    access.lanes &= ~bounds.refuse(access, is_replay);
    strips = Strips(access);
    return {};
  }

  // Looks for races within the launch, and keeps what those with other streams need.
  void record(Races::BlockState& block, const interp::MemoryAccess& access, const Strips& strips,
              const Bounds::Valid& region) {
    const bool is_load = access.op() == ir::Op::Load;
    // Reads that no store can meet need no shadow.
    if (!is_load || region.may_be_written || access.mode.order != ir::Order::Weak) races.access(block, access, strips);
    footprint.add(access, strips);
    const bool is_signal = access.op() == ir::Op::Atomic ? access.mode.scope == ir::Scope::System
                                                         : !is_load && access.mode.order != ir::Order::Weak;
    if (is_signal && region.is_host_visible && launch_.activity) launch_.activity->may_signal_host();
  }

  Bounds bounds;
  Races races;
  Footprint footprint;

 private:
  LaunchState& launch_;
};

}  // namespace softwarp::check
