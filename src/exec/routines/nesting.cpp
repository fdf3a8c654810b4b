#include "exec/nesting.hpp"

#include "exec/routine.hpp"

namespace softwarp::exec {

// The operands are a request and its five arguments.
void nest(const RoutineCall& call) {
  const Launch& launch = call.launch();
  auto* services = dynamic_cast<NestingServices*>(launch.services);
  if (services == nullptr) fail(Failure::Unsupported, "this launch cannot launch kernels of its own");
  const auto linear = [](Dim3 index, Dim3 size) { return (uint64_t{index.z} * size.y + index.y) * size.x + index.x; };
  const uint64_t first_thread = linear(call.block_index(), launch.grid) * launch.block.volume();
  for (const unsigned lane : LanesOf(call.mask)) {
    NestingServices::Arguments arguments;
    for (size_t i = 0; i < arguments.size(); ++i) arguments[i] = call.args[i + 1].b64[lane];
    const uint64_t thread = first_thread + linear(call.thread_index(lane), launch.block);
    call.results[0].b64[lane] = services->serve(ir::NestingRequest(call.args[0].b32[lane]), thread, arguments);
  }
}

}  // namespace softwarp::exec
