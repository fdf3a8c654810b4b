#pragma once

#include <string>

#include "ir/ir.hpp"

namespace softwarp::cli {

// The control-flow graph of a prepared kernel, for Graphviz.
std::string graph_of(const ir::Unit& unit);

}  // namespace softwarp::cli
