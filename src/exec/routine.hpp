#pragma once

#include <cstddef>
#include <cstdint>

#include "exec/lanes.hpp"
#include "exec/launch.hpp"

namespace softwarp::exec {

struct Warp;

// One run of an Op::Routine. Routines run in the default floating-point mode, and report a fault by throwing an Error,
// to which the engine adds the place. A wild access abandons their stack frames, so they hold no lock while they read.
struct RoutineCall {
  Warp& warp;
  Mask mask;  // the lanes that take part: never none
  uint32_t variant;
  const Lanes* args;  // without the predicate
  Lanes* results;     // zeroed beforehand

  const Launch& launch() const;
  Dim3 block_index() const;
  Dim3 thread_index(unsigned lane) const;
  // The block's shared memory at this address.
  std::byte* shared(uint32_t address) const;
  // Copies from a lane's generic address, which may be a local one.
  void read(unsigned lane, uint64_t address, void* to, size_t bytes) const;
};

#define ROUTINE(name, function, effect) void function(const RoutineCall& call);
#include "ir/routines.def"
#undef ROUTINE

void call_routine(ir::RoutineUse use, Warp& warp, Mask lanes, const Lanes* args, Lanes* results, unsigned result_count);

// The meaning of Op::Mma. Floats other than F64 accumulate in binary32, starting from c, by one fused multiply-add for
// each k in rising order, and are rounded to d's type at the end; the JIT's own versions give the same bits.
void mma(ir::MmaShape shape, const Lanes* args, Lanes* results);

}  // namespace softwarp::exec
