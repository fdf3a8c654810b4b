#pragma once

#include "ir/ir.hpp"
#include "lower/debug_symbols.hpp"

namespace softwarp::debug {

// The notes' operands follow their predicate.
constexpr auto kEntered = ir::NoteKind(0x80);   // a function's number, and its frame
constexpr auto kReturned = ir::NoteKind(0x81);  // none
constexpr auto kWritten = ir::NoteKind(0x82);   // a register's number, and its value

// For a unit as lowered for observers. Adds the notes from which an observer can keep each thread's registers and
// calls, and leaves brkpt to that observer.
void annotate(ir::Unit& unit, const lower::DebugSymbols& symbols);

inline bool is_brkpt(const ir::Unit& unit, uint32_t site) { return unit.strings[unit.sites[site].opcode] == "brkpt"; }

}  // namespace softwarp::debug
