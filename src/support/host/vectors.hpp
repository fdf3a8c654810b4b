// Vectors of eight words, for the loops that a compiler would not vectorise well. Operators work on them as they do on
// numbers, and each processor's header gives the rest. Callers are marked [[SOFTWARP_VECTORS]].
//
//   low(), high(), join()      between a vector and its halves
//   load_twice()               four words into both halves
//   shuffle_quads<...>()       picks from two vectors, alike in each half; 0 to 3 are the first's, 4 to 7 the second's
//   fma(), canonical()         the latter turns every NaN into a GPU's
//   widen(), narrow()          from and to binary16, in the current rounding mode
//   extend(), extend_signed()  to twice the width
//   truncate()                 words to their low halves
//   add_pairs_of_products()    of 16-bit numbers, or of unsigned and signed bytes whose sums fit
//   is_zero()
//
// Registers and WideRegisters hold a whole warp's words, and pass them from one link of the interpreter to the next.
#pragma once

#include <cstdint>
#include <cstring>

#include "support/host/processor.hpp"

namespace softwarp::host {

using Words [[gnu::vector_size(32)]] = uint32_t;
using Ints [[gnu::vector_size(32)]] = int32_t;
using Floats [[gnu::vector_size(32)]] = float;
using Shorts [[gnu::vector_size(32)]] = int16_t;
using UnsignedShorts [[gnu::vector_size(32)]] = uint16_t;
using Bytes [[gnu::vector_size(32)]] = uint8_t;
using Quad [[gnu::vector_size(16)]] = uint32_t;
using Halves [[gnu::vector_size(16)]] = uint16_t;
using Octet [[gnu::vector_size(8)]] = uint8_t;

template <typename Vector>
[[SOFTWARP_VECTORS]] Vector load(const void* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <typename Vector>
[[SOFTWARP_VECTORS]] void store(void* to, Vector vector) {
  std::memcpy(to, &vector, sizeof vector);
}

}  // namespace softwarp::host

#if defined(__x86_64__)
#include "support/host/x86/vectors.hpp"
#else
#include "support/host/arm/vectors.hpp"
#endif

namespace softwarp::host {

// Transposes the low halves of four vectors, and their high ones.
[[SOFTWARP_VECTORS]] inline void transpose_quads(Words (&rows)[4]) {
  const Words firsts[] = {shuffle_quads<0, 4, 1, 5>(rows[0], rows[1]), shuffle_quads<0, 4, 1, 5>(rows[2], rows[3])};
  const Words lasts[] = {shuffle_quads<2, 6, 3, 7>(rows[0], rows[1]), shuffle_quads<2, 6, 3, 7>(rows[2], rows[3])};
  rows[0] = shuffle_quads<0, 1, 4, 5>(firsts[0], firsts[1]);
  rows[1] = shuffle_quads<2, 3, 6, 7>(firsts[0], firsts[1]);
  rows[2] = shuffle_quads<0, 1, 4, 5>(lasts[0], lasts[1]);
  rows[3] = shuffle_quads<2, 3, 6, 7>(lasts[0], lasts[1]);
}

}  // namespace softwarp::host
