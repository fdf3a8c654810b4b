// x86-64 with AVX2, and with AVX-512 where there is that.
#pragma once

#include <ucontext.h>
#include <xmmintrin.h>

#include "support/small_float.hpp"

// Marks a function that uses support/host/vectors.hpp. The rest of Softwarp must run far enough to say what is lacking.
#define SOFTWARP_VECTORS gnu::target("avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt")
#define SOFTWARP_WIDE_VECTORS \
  gnu::target("avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vl")

namespace softwarp::host {

constexpr bool kHasGpuFloats = true;
constexpr bool kMayHaveWideVectors = true;
constexpr unsigned kModeBits = ~unsigned{_MM_EXCEPT_MASK};

constexpr unsigned control_word(bool flushes, Rounding rounding = Rounding::Nearest) {
  constexpr unsigned kRoundings[] = {_MM_ROUND_NEAREST, _MM_ROUND_TOWARD_ZERO, _MM_ROUND_DOWN, _MM_ROUND_UP};
  constexpr unsigned kDenormalsAreZero = 0x40;
  return _MM_MASK_MASK | kRoundings[static_cast<size_t>(rounding)] |
         (flushes ? _MM_FLUSH_ZERO_ON | kDenormalsAreZero : 0);
}
inline unsigned get_control_word() { return _mm_getcsr(); }
inline void set_control_word(unsigned word) { _mm_setcsr(word); }

inline const char* lacking_features() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? nullptr : "AVX2 or FMA";
}
inline bool has_wide_vectors() { return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"); }

template <auto function, typename... Args>
[[SOFTWARP_VECTORS, gnu::flatten]] auto with_vectors(Args... args) {
  return function(args...);
}

template <auto function, typename... Args>
[[SOFTWARP_WIDE_VECTORS, gnu::flatten]] auto with_wide_vectors(Args... args) {
  return function(args...);
}

inline void relax() { _mm_pause(); }

inline bool is_write_fault(const ucontext_t& context) {
  constexpr greg_t kWrite = 2;
  return context.uc_mcontext.gregs[REG_ERR] & kWrite;
}

[[gnu::target("cx16")]] inline __uint128_t compare_and_swap(__uint128_t* cell, __uint128_t expected,
                                                            __uint128_t desired) {
  return __sync_val_compare_and_swap(cell, expected, desired);
}

}  // namespace softwarp::host
