#pragma once

#include <cstdint>

namespace softwarp::ir {

// The variants of the routine Remark, which does nothing but show an observer the lanes that these hold for.
enum class Remark : uint32_t {
  MisalignedMatrix,  // the operands are the low bits of its address, and its stride in bytes
  MakesNaN,
  MakesInfinity,
};

constexpr unsigned kMatrixAlignment = 16;

}  // namespace softwarp::ir
