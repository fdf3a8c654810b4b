// What mma and wmma share.
#pragma once

#include "ir/mma_layout.hpp"
#include "lower/context.hpp"

namespace softwarp::lower {

// From the suffix .mMnNkK.
struct MatrixSizes {
  unsigned m = 0;
  unsigned n = 0;
  unsigned k = 0;
};
MatrixSizes matrix_sizes(const Context& c);

// The element types and the options that the suffixes give, without m and k.
ir::MmaShape mma_options(const Context& c);

// Waits until the whole warp is here. Call it before making any value.
void gather_warp(Context& c);

// Refuses a vector operand of another length.
void expect_registers(const Context& c, size_t index, unsigned count);

std::vector<Value> multiply(Context& c, ir::MmaShape shape, std::vector<Value> args);

}  // namespace softwarp::lower
