#include "jit/runtime.hpp"

#include "exec/atomics.hpp"
#include "exec/collectives.hpp"
#include "exec/faults.hpp"
#include "exec/routine.hpp"
#include "exec/routines/mma_rows.hpp"
#include "exec/scheduler.hpp"
#include "support/host/processor.hpp"

namespace softwarp::jit {
namespace {

using exec::Lanes;
using exec::Warp;

template <typename T>
T unpack(uint64_t word) {
  return ir::Attribute(word).as<T>();
}

// Compiled code cannot pass an exception on.
template <typename Body>
void shield(Body body) {
  try {
    return body();
  } catch (const Error& error) {
    exec::record_fault(error);
  } catch (const std::bad_alloc&) {
    exec::record_fault({Failure::OutOfMemory, "out of memory"});
  }
  exec::abandon();
}

void park(Warp* warp, uint64_t lanes, uint64_t point) {
  shield([&] { warp->block->scheduler->park(*warp, lanes, point); });
}

void fault(Warp* warp, uint64_t failure, uint64_t site) {
  warp->block->site = site;
  shield([&] { throw exec::fault(unpack<Failure>(failure)); });
}

void routine(Warp* warp, uint64_t use, uint64_t lanes, const Lanes* args, Lanes* results, uint64_t result_count) {
  shield([&] { exec::call_routine(unpack<ir::RoutineUse>(use), *warp, lanes, args, results, result_count); });
}

void mma(uint64_t shape, const Lanes* args, Lanes* results) { exec::mma(unpack<ir::MmaShape>(shape), args, results); }

void atomic(Warp* warp, uint64_t access, uint64_t lanes, Lanes* values) {
  shield([&] {
    exec::atomic(*warp->block, unpack<ir::Access>(access), lanes, &values[0], &values[1], &values[2], &values[3]);
  });
}

void combine(uint64_t kind, uint64_t is_wide, uint64_t lanes, Lanes* values) {
  if (is_wide) return exec::combine(unpack<ir::Collective>(kind), lanes, values[0].b32, values[1].b64, values[2].b32);
  exec::combine(unpack<ir::Collective>(kind), lanes, values[0].b32, values[1].b32, values[2].b32);
}

void lanewise(ir::LaneFunction function, uint64_t control_word, Lanes* values) {
  const host::FloatEnvironment environment(control_word);
  function(&values[3], &values[0], &values[1], &values[2]);
}

const void* address(auto* function) { return reinterpret_cast<const void*>(function); }

const void* address(Callee callee) {
  if (callee.kind == Callee::LaneFunction) return address(ir::lane_function(unpack<ir::LaneOperation>(callee.key)));
  const exec::MmaSteps steps = exec::mma_steps(unpack<ir::MmaShape>(callee.key));
  if (callee.kind == Callee::Multiply) return address(steps.multiply);
  return address(callee.kind == Callee::UnpackA ? steps.unpack_a : steps.unpack_b);
}

}  // namespace

std::vector<const void*> import_table(std::span<const Callee> callees) {
  std::vector<const void*> table{address(park),   address(fault),   address(routine), address(mma),
                                 address(atomic), address(combine), address(lanewise)};
  for (const Callee callee : callees) table.push_back(address(callee));
  return table;
}

std::vector<uint64_t> Manifest::to_words() const {
  std::vector<uint64_t> words{frame_bytes, flushes, row_warps, callees.size(), points.size()};
  for (const Callee callee : callees) words.insert(words.end(), {callee.kind, callee.key});
  for (const exec::WaitPoint& point : points) {
    words.insert(words.end(), {ir::Attribute(point.wait).bits(), point.site, point.scalars.size()});
    words.insert(words.end(), point.scalars.begin(), point.scalars.end());
  }
  return words;
}

Manifest Manifest::from_words(const uint64_t* words) {
  Manifest manifest;
  manifest.frame_bytes = *words++;
  manifest.flushes = *words++;
  manifest.row_warps = *words++;
  manifest.callees.resize(*words++);
  manifest.points.resize(*words++);
  for (Callee& callee : manifest.callees) callee = {Callee::Kind(*words++), *words++};
  for (exec::WaitPoint& point : manifest.points) {
    point.wait = unpack<ir::Wait>(*words++);
    point.site = *words++;
    point.scalars.resize(*words++);
    for (uint32_t& offset : point.scalars) offset = *words++;
  }
  return manifest;
}

}  // namespace softwarp::jit
