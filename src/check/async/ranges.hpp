// The bounds and the written bytes of ranges of memory, for instructions that touch more than a load or store does.
#pragma once

#include <span>

#include "check/async/cluster_view.hpp"

namespace softwarp::check {

// Reports the first range that lies in no live allocation or variable, if there is one.
bool are_in_bounds(const ClusterView& view, const exec::Warp& warp, Mask lanes,
                   std::span<const exec::ByteRange> ranges);

// Marks what the ranges write as written, unless they copy bytes of global memory that were not.
void note_written(const ClusterView& view, const exec::Cluster& cluster, std::span<const exec::ByteRange> ranges);

}  // namespace softwarp::check
