// How arguments and results are passed: each is flattened into words of 64 bits if it is aligned to them, else of 32.
// An array without a size is passed as its local address.
#pragma once

#include "lower/context.hpp"
#include "ptx/module.hpp"

namespace softwarp::lower {

std::vector<Type> word_types(std::span<const ptx::Variable> formals);
inline std::vector<Type> word_types(const ptx::Variable& formal) { return word_types({&formal, 1}); }

// Appends the words of a register, constant or .param variable that stands for `formal`.
void send(Context& c, const ptx::Operand& actual, const ptx::Variable& formal, std::vector<Value>& words);
void receive(Context& c, const ptx::Operand& actual, const ptx::Variable& formal, std::span<const Value> words);

// Access up to 8 bytes of a variable that is held in words. Bytes past its end are zero, and stay so.
Value read_bytes(Context& c, std::span<const ir::Variable> words, uint64_t offset, unsigned bytes, Type result);
void write_bytes(Context& c, std::span<const ir::Variable> words, uint64_t offset, unsigned bytes, Value value);

// The same bits, lowest first, in parts of another size. Parts of 8 bits come zero-extended, and go with any high bits.
std::vector<Value> repack(Context& c, std::span<const Value> parts, unsigned from_bits, unsigned to_bits);

}  // namespace softwarp::lower
