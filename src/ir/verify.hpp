#pragma once

#include "ir/ir.hpp"

namespace softwarp::ir {

// Throws Failure::Internal with every fault that it finds, a line each.
void verify(const Function& function);
void verify(const Unit& unit);

// What passes establish, and later ones rely on.
enum Form : uint8_t {
  kOrdered = 1,        // as order_blocks leaves it, in SSA form
  kLcssa = 2,          // as form_lcssa does
  kWaitsExpanded = 4,  // as expand_waits does
};

// For a function that a pass has just left, which the message then names.
void verify_after(std::string_view pass, const Function& function, unsigned forms);

}  // namespace softwarp::ir
