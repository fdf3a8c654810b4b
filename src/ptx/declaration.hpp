// The grammar that module scope and function bodies share.
#pragma once

#include <functional>

#include "ptx/module.hpp"

namespace softwarp::ptx {

// Reads .extern or its kin, if one is there.
Linkage parse_linkage(Lexer& lexer);
// Whether a declaration of variables goes on here, after its linkage.
bool at_variables(const Lexer& lexer);

// Reads a declaration from its state space to its semicolon. `declare` gets each variable, and the N of name<N>.
void parse_variables(Lexer& lexer, const Module& module, Linkage linkage,
                     const std::function<void(Variable&&, std::optional<uint32_t> range)>& declare);

// Reads "(results) name (parameters)", where either list may be missing, and gives the name.
std::string_view parse_signature(Lexer& lexer, Signature& signature, bool is_kernel);

// These read what changes no result, and say whether it was there.
bool skip_pragma(Lexer& lexer);
bool skip_function_hint(Lexer& lexer);
// Reads any .attribute(...), and says whether it has .managed.
bool parse_attributes(Lexer& lexer);

}  // namespace softwarp::ptx
