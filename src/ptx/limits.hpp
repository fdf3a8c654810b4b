// Past these, which docs/ptx.md states, a module is refused with Failure::Limit.
#pragma once

#include <cstdint>

namespace softwarp::ptx {

constexpr uint64_t kMaxModuleBytes = uint64_t{1} << 30;
constexpr unsigned kMaxNesting = 256;                     // of scopes, of expressions, of an array's dimensions
constexpr unsigned kMaxSuffixes = 32;                     // of one instruction
constexpr uint64_t kMaxNamesInRange = uint64_t{1} << 24;  // the N of %r<N>
constexpr uint64_t kMaxTargetsInRanges = 1 << 20;         // of a function's .branchtargets and .calltargets
constexpr uint64_t kMaxModuleVariables = 1 << 20;
constexpr uint64_t kMaxVariableBytes = uint64_t{1} << 40;
constexpr uint64_t kMaxInitializedBytes = uint64_t{1} << 28;  // of a module, with the gaps between initial values
constexpr uint64_t kMaxAlignment = 1 << 23;
constexpr uint64_t kMaxConstantBytes = 64 << 10;  // of a module
constexpr uint64_t kMaxParameterBytes = 32764;    // of a kernel or function
constexpr uint64_t kMaxSharedBytes = 256 << 10;   // that a kernel declares
constexpr uint64_t kMaxFrameBytes = 512 << 10;    // of one function's local variables

}  // namespace softwarp::ptx
