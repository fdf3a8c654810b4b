// Compiles a function for AVX2, which Softwarp needs, and for AVX-512, which it uses where the processor has it.
#pragma once

namespace softwarp {

#define SOFTWARP_AVX2 "avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt"

template <auto function, typename... Args>
[[gnu::target(SOFTWARP_AVX2), gnu::flatten]] auto with_avx2(Args... args) {
  return function(args...);
}

template <auto function, typename... Args>
[[gnu::target(SOFTWARP_AVX2 ",avx512f,avx512bw,avx512cd,avx512dq,avx512vl"), gnu::flatten]] auto with_avx512(
    Args... args) {
  return function(args...);
}

#undef SOFTWARP_AVX2

inline bool has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
inline bool has_avx512() { return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"); }

// The better of the two for this processor.
template <auto function>
decltype(function) vectorized() {
  return []<typename Result, typename... Args>(Result (*)(Args...)) -> decltype(function) {
    if (has_avx512()) return with_avx512<function, Args...>;
    return with_avx2<function, Args...>;
  }(function);
}

}  // namespace softwarp
