// All that depends on the processor, but for its vectors and the JIT's targets. Each processor's header gives:
//
//   kHasGpuFloats                 whether it flushes and makes binary64 NaNs as a GPU does; see
//   ir/scalar_operations.hpp control_word()                for a flushing and a rounding mode, with every exception
//   masked lacking_features()            of those that Softwarp needs, or null with_vectors, with_wide_vectors   a
//   function, compiled for the vectors that every such processor has, or for wider ones relax() for a loop that spins
//   is_write_fault()              of a SIGSEGV
//   compare_and_swap()            on 16 bytes
#pragma once

#include "support/small_float.hpp"

#if defined(__x86_64__)
#include "support/host/x86/processor.hpp"
#elif defined(__aarch64__)
#include "support/host/arm/processor.hpp"
#else
#error "Softwarp runs on x86-64 and AArch64"
#endif

namespace softwarp::host {

// Sets the control word for as long as it lives.
class FloatEnvironment {
 public:
  explicit FloatEnvironment(unsigned word = control_word(false))
      : saved_(get_control_word()), differs_((saved_ & kModeBits) != word) {
    if (differs_) set_control_word(word);
  }
  ~FloatEnvironment() {
    if (differs_) set_control_word(saved_);
  }
  FloatEnvironment(const FloatEnvironment&) = delete;
  FloatEnvironment& operator=(const FloatEnvironment&) = delete;

 private:
  unsigned saved_;
  bool differs_;
};

// The function, compiled for this processor's widest vectors.
template <auto function>
decltype(function) vectorized() {
  return []<typename Result, typename... Args>(Result (*)(Args...)) -> decltype(function) {
    if constexpr (kMayHaveWideVectors) {
      if (has_wide_vectors()) return with_wide_vectors<function, Args...>;
    }
    return with_vectors<function, Args...>;
  }(function);
}

}  // namespace softwarp::host
