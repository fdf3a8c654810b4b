// The JIT's own passes on the lane IR, which pipeline.cpp lists in their order.
#pragma once

#include <algorithm>

#include "ir/ir.hpp"
#include "jit/compiler.hpp"
#include "jit/passes/analysis.hpp"
#include "jit/passes/machine.hpp"

namespace softwarp::jit {

constexpr size_t kLargeKernel = 8000;  // parts of instructions

inline size_t count_instructions(const ir::Function& function) {
  size_t count = 0;
  for (const ir::Block& block : function.blocks) count += block.insts.size();
  return count;
}

template <typename IsWanted>
bool has_any(const ir::Function& function, IsWanted is_wanted) {
  return std::ranges::any_of(function.blocks,
                             [&](const ir::Block& block) { return std::ranges::any_of(block.insts, is_wanted); });
}

// Makes constants and tables of what the specialization fixes.
void specialize(ir::Function& function, const Specialization& specialization);

// Adds traps for misaligned accesses, and for local ones that are out of range.
void check_accesses(ir::Function& function);

// Splits local accesses into words, at addresses in the warp's interleaved memory.
void interleave_locals(ir::Function& function);

// Computes, for every thread of the block, all that depends on its index alone.
void tabulate(ir::Function& function);

// Writes out a short counted loop that carries more values than registers hold, so that the scheduler can take a few of
// them at a time through all its rounds. Says whether it did, which leaves the blocks out of order.
bool unroll_loops(ir::Function& function);

// Where branches on the thread's index leave at most one lane of each warp, takes that lane's values as uniform ones,
// so that the code becomes scalar.
void single_out_lanes(ir::Function& function, const Specialization& specialization);

// Strands merge only if their scalars are equal, and for an .aligned instruction they must. So in a kernel with one,
// what may differ from strand to strand is made a vector.
void let_strands_merge(ir::Function& function, const Specialization& specialization);

// Loop-closed SSA: values leave a loop only as parameters of the blocks that it exits to, since lanes leave at
// different times.
void form_lcssa(ir::Function& function);

// Gives warps that lie wholly inside the data a copy of the code in which their lanes never part at its bounds.
void speculate_bounds(ir::Function& function, const Specialization& specialization);

// Where the data decides when lanes leave a loop, the last few finish it one at a time, in scalar code.
// Says whether any loop changed, which leaves the blocks out of order.
bool scalarize_stragglers(ir::Function& function, const Analysis& analysis, Machine machine);

// Says whether the kernel can run with the processor flushing subnormals. If not, spells .ftz out.
bool settle_flushing(ir::Function& function);

// For a processor that flushes, or makes binary64 NaNs, unlike a GPU: puts each such result right.
void correct_floats(ir::Function& function);

// Loads that each lane makes from neighbouring bytes become one, where lanes reach far apart.
void merge_loads(ir::Function& function, const Analysis& analysis);

// So do stores.
void merge_stores(ir::Function& function, const Analysis& analysis);

// Where vectors are loaded, worked on element by element and stored, leaves the elements in the order of memory.
void keep_memory_order(ir::Function& function, const Analysis& analysis);

// A pointer with no shape, which a loop advances by a constant, becomes its start plus a multiple of a uniform count.
// A Prefetch of the start goes before the loop.
void count_rounds(ir::Function& function, const Analysis& analysis);

// Before a branch on bounds, tests in scalar code whether all lanes go one way, as nearly all warps' do.
// Such tests also take the place of Surely.
void shortcut_branches(ir::Function& function, const Analysis& analysis);

// After a division of the thread's index, which most warps' lanes all get one quotient from, gives those warps a copy
// of the code in which it is uniform.
void speculate_quotients(ir::Function& function, const Specialization& specialization);

// Computes uniform values once for the warp, and gives each access a Layout, from as few scalars as its shape allows.
// Returns the parameters that are scalars now.
std::vector<ir::Value> scalarize(ir::Function& function, const Analysis& analysis);

// A scalar plus a table is added again in each block that uses it, which is cheaper than keeping the vector.
// So are comparisons of those, where a block branches on them.
void rematerialize(ir::Function& function, const std::vector<bool>& is_uniform);

}  // namespace softwarp::jit
