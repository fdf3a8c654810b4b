// The IR as text:
//
//   function scale frame 0
//   b0:
//     %0:b32 = special.thread_x
//     %1:b1 = lt_u %0, 100:b32
//     branch %1, b1(%0), b2
//   b1(%2:b32):
//     ...
//
// An operation's attribute follows its name as dotted words. "//" starts a comment.
#pragma once

#include <string>
#include <string_view>

#include "ir/ir.hpp"

namespace softwarp::ir {

// Values are numbered afresh, in order, so that the text depends on the code alone.
std::string print(const Function& function);
std::string print(const Unit& unit);

// The unit's functions; the result has no sites. Throws InvalidInput with the line.
Unit parse(std::string_view text);

// ".global.bytes4", and back. Parsing throws if a word does not belong to the kind.
std::string print_attribute(AttributeKind kind, Attribute attribute);
Attribute parse_attribute(AttributeKind kind, std::string_view words);

}  // namespace softwarp::ir
