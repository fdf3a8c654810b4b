// Part of support/host/vectors.hpp.
#pragma once

#include <immintrin.h>

namespace softwarp::host {

[[SOFTWARP_VECTORS]] inline Quad low(Words words) { return Quad(_mm256_castsi256_si128(__m256i(words))); }
[[SOFTWARP_VECTORS]] inline Quad high(Words words) { return Quad(_mm256_extracti128_si256(__m256i(words), 1)); }
[[SOFTWARP_VECTORS]] inline Words join(Quad low, Quad high) {
  return Words(_mm256_set_m128i(__m128i(high), __m128i(low)));
}

[[SOFTWARP_VECTORS]] inline Words load_twice(const void* from) {
  return Words(_mm256_broadcastsi128_si256(_mm_loadu_si128(static_cast<const __m128i*>(from))));
}

template <int... picks>
[[SOFTWARP_VECTORS]] Words shuffle_quads(Words a, Words b) {
  return __builtin_shufflevector(a, b, (picks + picks / 4 * 4)..., (picks + picks / 4 * 4 + 4)...);
}

[[SOFTWARP_VECTORS]] inline Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
[[SOFTWARP_VECTORS]] inline Floats canonical(Floats x) {
  return _mm256_blendv_ps(x, Floats(_mm256_set1_epi32(INT32_MAX)), _mm256_cmp_ps(x, x, _CMP_UNORD_Q));
}

[[SOFTWARP_VECTORS]] inline Floats widen(Halves halves) { return _mm256_cvtph_ps(__m128i(halves)); }
[[SOFTWARP_VECTORS]] inline Halves narrow(Floats x) { return Halves(_mm256_cvtps_ph(x, _MM_FROUND_CUR_DIRECTION)); }

[[SOFTWARP_VECTORS]] inline Words extend(Halves halves) { return Words(_mm256_cvtepu16_epi32(__m128i(halves))); }
[[SOFTWARP_VECTORS]] inline Ints extend_signed(Halves halves) { return Ints(_mm256_cvtepi16_epi32(__m128i(halves))); }
[[SOFTWARP_VECTORS]] inline Halves extend(Octet bytes) { return Halves(_mm_cvtepu8_epi16(_mm_loadu_si64(&bytes))); }
[[SOFTWARP_VECTORS]] inline Halves extend_signed(Octet bytes) {
  return Halves(_mm_cvtepi8_epi16(_mm_loadu_si64(&bytes)));
}
[[SOFTWARP_VECTORS]] inline Halves truncate(Words words) {
  return Halves(_mm_packus_epi32(__m128i(low(words & 0xffff)), __m128i(high(words & 0xffff))));
}

[[SOFTWARP_VECTORS]] inline Words add_pairs_of_products(Shorts a, Shorts b) {
  return Words(_mm256_madd_epi16(__m256i(a), __m256i(b)));
}
[[SOFTWARP_VECTORS]] inline Shorts add_pairs_of_products(Bytes unsigned_bytes, Bytes signed_bytes) {
  return Shorts(_mm256_maddubs_epi16(__m256i(unsigned_bytes), __m256i(signed_bytes)));
}

[[SOFTWARP_VECTORS]] inline bool is_zero(Words words) { return _mm256_testz_si256(__m256i(words), __m256i(words)); }

// The compiler leaves the registers' upper halves dirty after a link, which makes SSE code crawl on Intel's processors.
[[SOFTWARP_VECTORS]] inline void leave_registers() { _mm256_zeroupper(); }

struct Registers {
  using Words = host::Words;
  using Reals = __m256;

  template <typename State, typename Op>
  [[SOFTWARP_VECTORS]] static const Op* start(State& state, const Op* op) {
    return follow(state, op, Words{}, Words{}, Words{}, Words{});
  }
  template <typename Link, typename State, typename Op>
  [[SOFTWARP_VECTORS, gnu::flatten]] static const Op* link(State& state, const Op* op, Words a, Words b, Words c,
                                                           Words d) {
    if constexpr (Link::kLeaves) {
      return Link::leave(state, op);
    } else {
      Words latest[] = {a, b, c, d};
      Link::run(state, *op, latest);
      return follow(state, op + 1, latest[0], latest[1], latest[2], latest[3]);
    }
  }
  template <typename State, typename Op, typename... Parts>
  [[SOFTWARP_VECTORS]] static const Op* follow(State& state, const Op* op, Parts... parts) {
    return reinterpret_cast<const Op* (*)(State&, const Op*, Parts...)>(op->link)(state, op, parts...);
  }

  [[SOFTWARP_VECTORS]] static void fill(Words& a, uint32_t word) { a = Words(_mm256_set1_epi32(int(word))); }
  [[SOFTWARP_VECTORS]] static void fma(Words& a, const Words& b, const Words& c) {
    a = Words(_mm256_fmadd_ps(Reals(a), Reals(b), Reals(c)));
  }
  [[SOFTWARP_VECTORS]] static uint32_t equal(const Words& a, const Words& b) {
    return _mm256_movemask_ps(Reals(_mm256_cmpeq_epi32(__m256i(a), __m256i(b))));
  }
  [[SOFTWARP_VECTORS]] static uint32_t less(const Words& a, const Words& b) {
    return _mm256_movemask_ps(Reals(_mm256_cmpgt_epi32(__m256i(b), __m256i(a))));
  }
};

struct WideRegisters {
  using Words [[gnu::vector_size(64)]] = uint32_t;
  using Reals = __m512;

  template <typename State, typename Op>
  [[SOFTWARP_WIDE_VECTORS]] static const Op* start(State& state, const Op* op) {
    return follow(state, op, Words{}, Words{});
  }
  template <typename Link, typename State, typename Op>
  [[SOFTWARP_WIDE_VECTORS, gnu::flatten]] static const Op* link(State& state, const Op* op, Words a, Words b) {
    if constexpr (Link::kLeaves) {
      return Link::leave(state, op);
    } else {
      Words latest[] = {a, b};
      Link::run(state, *op, latest);
      return follow(state, op + 1, latest[0], latest[1]);
    }
  }
  template <typename State, typename Op>
  [[SOFTWARP_WIDE_VECTORS]] static const Op* follow(State& state, const Op* op, Words a, Words b) {
    return reinterpret_cast<const Op* (*)(State&, const Op*, Words, Words)>(op->link)(state, op, a, b);
  }

  [[SOFTWARP_WIDE_VECTORS]] static void fill(Words& a, uint32_t word) { a = Words(_mm512_set1_epi32(int(word))); }
  [[SOFTWARP_WIDE_VECTORS]] static void fma(Words& a, const Words& b, const Words& c) {
    a = Words(_mm512_fmadd_ps(Reals(a), Reals(b), Reals(c)));
  }
  [[SOFTWARP_WIDE_VECTORS]] static uint32_t equal(const Words& a, const Words& b) {
    return _mm512_cmpeq_epi32_mask(__m512i(a), __m512i(b));
  }
  [[SOFTWARP_WIDE_VECTORS]] static uint32_t less(const Words& a, const Words& b) {
    return _mm512_cmplt_epi32_mask(__m512i(a), __m512i(b));
  }
};

}  // namespace softwarp::host
