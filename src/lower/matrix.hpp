// What the tensor cores' instructions share.
#pragma once

#include "ir/mma_layout.hpp"
#include "ir/tensor_cores.hpp"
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

// As in a register of an mma whose k is 32.
ir::Encoding encoding_of(ptx::Type type);

// Into how many blocks the suffixes divide k, each with a scale; 0 without .block_scale.
unsigned scale_blocks(const Context& c);

// One of the structs of ir/tensor_cores.hpp.
inline Value constant_operand(Context& c, ir::Attribute value) { return c.u64(value.bits()); }

// The registers of D, from those of A, B and C and what else the product takes.
std::vector<Value> multiply(Context& c, ir::MmaShape shape, std::vector<Value> args);
std::vector<Value> multiply(Context& c, ir::ProductForm form, std::vector<Value> args);

}  // namespace softwarp::lower
