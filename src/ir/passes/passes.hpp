// The passes that both engines rely on. Those that decide results, such as contract, run once, before the engines part.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "ir/ir.hpp"

namespace softwarp::ir {

// Called with the kernel after each pass.
using PassWatcher = std::function<void(std::string_view pass, const Function& kernel)>;

// A watcher that appends the kernel to the text each time that this pass has run.
PassWatcher print_after(std::string_view pass, std::string& text);

// From a unit as lowered to one function in SSA form, with its blocks in order: all the passes below but the last.
// With `keeps_accesses`, every load of the program stays, for observers to see.
void prepare(Unit& unit, bool keeps_accesses, const PassWatcher& watcher = {});
std::vector<std::string_view> shared_pass_names();

// Leaves one function. Callees are inlined; recursive and very large ones are joined to it instead, and their callers
// keep live variables on a stack in local memory. So the engines know nothing of calls.
void link_calls(Unit& unit);

// Gives each cycle a single entry, by a dispatch on a new variable where it has several.
void make_reducible(Function& function);

// Replaces variables with values and block parameters. A variable that nothing wrote reads as 0.
// Where a variable is live, it also gets a parameter in each of its `forced` blocks.
void build_ssa(Function& function, const std::vector<std::vector<BlockId>>& forced = {});

struct SimplifyOptions {
  bool keeps_accesses = false;
  bool keeps_blocks = false;  // and their live parameters; the blocks must be in order
};

// The next three, until little changes. Leaves the blocks in order.
void simplify(Function& function, SimplifyOptions options = {});
// Global value numbering, which also folds constants and applies identities. The blocks must be in order.
void gvn(Function& function, SimplifyOptions options = {});
// Removes settled branches and parameters, merges blocks, and turns branches to exits and traps into predicates.
// Says whether a parameter went, which may let more values fold.
bool simplify_control(Function& function);
void remove_dead_code(Function& function, bool keeps_accesses = false);

// Numbers the blocks in the order in which lanes run them. Every edge then leads forward, but for one Jump from the
// last block of each loop to its header; and just one edge enters each loop.
void order_blocks(Function& function);

// Afterwards a generic address is a host address: accesses that may be local are made so, or split in two.
void resolve_generic_addresses(Function& function);

// Fuses a contractible product into the contractible sums that are its only uses.
void contract(Function& function);

// Adds FCanonical wherever the bits of a NaN that arithmetic made could be seen.
void canonicalize_nans(Function& function);
// Undoes that for shuffles which have become a Permute, and whose results only arithmetic reads.
void loosen_permutes(Function& function);

// A loop whose end may depend on another thread suspends after each round in which no lane left it, and says
// what it waits for.
void insert_yields(Function& function);

// Warps leave a barrier together on a GPU, so programs get away with reusing shared memory well after they read it.
// Between such accesses this puts a Turn, at which the other warps catch up.
void insert_turns(Function& function);
inline bool is_turn(const Inst& inst) {
  return inst.op == Op::Suspend && inst.attribute.as<Wait>().kind == Wait::Kind::Turn;
}

// Replaces Sync and Barrier with Suspend and the mailbox. A Sync whose members are present does not suspend;
// they always are in the blocks before `first_unsure`.
void expand_waits(Function& function, BlockId first_unsure);

}  // namespace softwarp::ir
