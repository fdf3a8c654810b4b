// What a graph may hold, and what may change in its instance.
#pragma once

#include <optional>

#include "device/graph/graph.hpp"

namespace softwarp::device {

// These refuse what a GPU does.
void check_edge(CUgraphNodeType from, CUgraphNodeType to, const CUgraphEdgeData& data);
void check_instantiable(const Graph& graph);
void check_fit_for_conditional_body(const Operation& operation);

// A lapse if it is a kernel whose module has gone.
void check_still_loaded(const Operation& operation);

// Why a GPU would not put one operation in the place of another of its type.
struct Objection {
  CUgraphExecUpdateResult result;
  const char* rule;
};
std::optional<Objection> object_to_update(const Operation& before, const Operation& after, uint64_t instance_flags);
// The calls that set one node of an instance allow less.
std::optional<Objection> object_to_setting(const Operation& before, const Operation& after);

}  // namespace softwarp::device
