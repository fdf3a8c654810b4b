#pragma once

#include "api.hpp"

namespace softwarp::runtime {

// cudaGraphAddNode, whose signature differs between the runtime's versions.
cudaError_t add_node(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                     const cudaGraphEdgeData* edges, size_t count, cudaGraphNodeParams* params);

}  // namespace softwarp::runtime
