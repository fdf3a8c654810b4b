// AArch64, where every processor has NEON.
#pragma once

#include <ucontext.h>

#include <cstring>

#include "support/small_float.hpp"

#define SOFTWARP_VECTORS

namespace softwarp::host {

constexpr bool kHasGpuFloats = false;
constexpr bool kMayHaveWideVectors = false;
constexpr unsigned kModeBits = ~0U;

constexpr unsigned control_word(bool flushes, Rounding rounding = Rounding::Nearest) {
  constexpr unsigned kRoundings[] = {0, 3, 2, 1};
  return kRoundings[static_cast<size_t>(rounding)] << 22 | unsigned{flushes} << 24;
}
inline unsigned get_control_word() {
  uint64_t word = 0;
  asm volatile("mrs %0, fpcr" : "=r"(word));
  return unsigned(word);
}
inline void set_control_word(unsigned word) { asm volatile("msr fpcr, %0" : : "r"(uint64_t{word}) : "memory"); }

inline const char* lacking_features() { return nullptr; }
inline bool has_wide_vectors() { return false; }

template <auto function, typename... Args>
[[gnu::flatten]] auto with_vectors(Args... args) {
  return function(args...);
}

template <auto function, typename... Args>
auto with_wide_vectors(Args... args) {
  return with_vectors<function>(args...);
}

inline void relax() { asm volatile("isb"); }

// Linux lists records after the registers, and one has the fault's syndrome. Without it, this errs towards a write.
inline bool is_write_fault(const ucontext_t& context) {
  struct Record {
    uint32_t magic, bytes;
    uint64_t syndrome;
  } record{};
  constexpr uint32_t kSyndromeMagic = 0x45535201;
  constexpr uint64_t kWrite = 1 << 6;
  for (const unsigned char* at = context.uc_mcontext.__reserved;; at += record.bytes) {
    std::memcpy(&record, at, sizeof record);
    if (record.magic == 0) return true;
    if (record.magic == kSyndromeMagic) return record.syndrome & kWrite;
  }
}

inline __uint128_t compare_and_swap(__uint128_t* cell, __uint128_t expected, __uint128_t desired) {
  return __sync_val_compare_and_swap(cell, expected, desired);
}

}  // namespace softwarp::host
