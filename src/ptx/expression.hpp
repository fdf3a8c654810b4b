#pragma once

#include "ptx/instruction.hpp"
#include "ptx/lexer.hpp"

namespace softwarp::ptx {

// Reads and evaluates a constant expression.
Constant parse_expression(Lexer& lexer);
// One that must be an integer.
uint64_t parse_integer(Lexer& lexer);
// The "+8" or "+-8" that may follow an address: 0 if there is none.
uint64_t parse_offset(Lexer& lexer);
// A literal that counts something, such as the N of %r<N>. Past `most`, `what` is refused as over a limit.
uint64_t parse_count(Lexer& lexer, std::string_view what, uint64_t most = UINT32_MAX);

// Whether a constant may stand for a value of this type.
bool fits(Constant constant, Type type);

}  // namespace softwarp::ptx
