#include "exec/routine.hpp"
#include "support/host/processor.hpp"

namespace softwarp::exec {

using Wide = __uint128_t;

// Takes a generic address, and the halves of the expected and of the new value. Variant 0 swaps whatever it finds.
void swap_128_bits(const RoutineCall& call) {
  for (const unsigned lane : LanesOf(call.mask)) {
    const auto wide = [&](size_t low) { return Wide{call.args[low + 1].b64[lane]} << 64 | call.args[low].b64[lane]; };
    const uint64_t address = call.args[0].b64[lane];
    if (address % sizeof(Wide) != 0)
      fail(Failure::MisalignedAddress, "a 16-byte atomic at {:#x} is misaligned", address);
    Wide expected = wide(1);
    Wide found = 0;
    while ((found = host::compare_and_swap(reinterpret_cast<Wide*>(address), expected, wide(3))) != expected &&
           call.variant == 0) {
      expected = found;
    }
    call.results[0].b64[lane] = uint64_t(found);
    call.results[1].b64[lane] = uint64_t(found >> 64);
  }
}

}  // namespace softwarp::exec
