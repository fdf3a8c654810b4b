// Addresses in the shared memory of a cluster, which ir/cluster.hpp describes.
#pragma once

#include "lower/context.hpp"

namespace softwarp::lower {

// For routines that give nothing.
constexpr std::span<const Type> kNoResults;

// Waits until a routine that polls says yes. Whatever may change its answer must count as a phase of the block.
void await(Context& c, ir::RoutineId test, const std::vector<Value>& constants = {}, uint32_t variant = 0);

// An operand [a] in this block's shared memory, or under .shared::cluster or without a space, in any block's.
// The value has 32 bits, and the block's rank among them.
Value cluster_address(Context& c, size_t index);
// The same where the suffixes also name the spaces of other operands.
Value cluster_address(Context& c, size_t index, bool may_be_remote);

// In a kernel that could tell, a block's own shared addresses carry its rank, as they do on a GPU. Other kernels are
// spared it, so that their addresses stay constants. These convert as the kernel needs.
Value own_shared_address(Context& c, Value offset);
Value shared_to_generic(Context& c, Value address);
Value generic_to_shared(Context& c, Value address);
Value is_in_cluster(Context& c, Value generic);

Value read_cluster_size(Context& c, unsigned axis);
Value read_cluster_volume(Context& c);

}  // namespace softwarp::lower
