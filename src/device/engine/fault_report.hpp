#pragma once

#include <string>

#include "exec/resident_cluster.hpp"

namespace softwarp::device {

// The words that follow a fault's own, from " in kernel" on. `resident` is null if none was running. With
// `is_between_turns`, no warp of it was.
std::string describe_fault_place(const ir::Unit& unit, Failure failure, const exec::ResidentCluster* resident,
                                 bool is_between_turns);

}  // namespace softwarp::device
