// The JIT's own passes on LLVM's IR.
#pragma once

#include <llvm/IR/Function.h>

namespace softwarp::jit {

// As mem2reg would, but in linear time: a vector that lives across very many blocks stays in memory.
void promote_cells(llvm::Function& kernel);

// Instructions are chosen a block at a time, so a displacement from another block would take a register of its own.
void sink_addresses(llvm::Function& kernel);

// Without mask registers, LLVM packs a vector of predicates into 16-bit lanes, and unpacks it for each use. This keeps
// predicates in the sign bits of 32-bit lanes, which is where AVX2's and NEON's instructions want them.
void widen_predicates(llvm::Function& kernel);

}  // namespace softwarp::jit
