// Graphs as wholes: their shape, instances and user objects.
#include <algorithm>
#include <cstdio>

#include "api.hpp"
#include "device/graph/instance.hpp"

using namespace softwarp::driver;

namespace {

// The API's way with lists: a null array asks for the count, and spare room is cleared.
void give_edges(const Dependencies& edges, CUgraphNode* nodes, CUgraphEdgeData* data, size_t* count) {
  require(count && (nodes || !data));
  for (size_t i = 0; nodes && i < *count; ++i) {
    const Dependency edge = i < edges.size() ? edges[i] : Dependency{};
    require(data || edge.is_plain(), CUDA_ERROR_LOSSY_QUERY);
    nodes[i] = edge.node;
    if (data) data[i] = edge.data;
  }
  *count = nodes ? std::min(*count, edges.size()) : edges.size();
}

CUresult give_nodes(CUgraph graph, CUgraphNode* nodes, size_t* count, bool roots_only) {
  return call([&] {
    Dependencies found;
    for (const auto& node : Graph::get(graph)->nodes()) {
      if (!roots_only || node->dependencies().empty()) found.push_back({node->handle(), {}});
    }
    give_edges(found, nodes, nullptr, count);
  });
}

CUresult change_edges(void (Graph::*change)(const Dependency&, CUgraphNode), CUgraph handle, const CUgraphNode* from,
                      const CUgraphNode* to, const CUgraphEdgeData* data, size_t count) {
  return call([&] {
    const auto graph = Graph::get(handle);
    require(to || count == 0);
    for (const Dependency& source : make_dependencies(from, data, count)) ((*graph).*change)(source, *to++);
  });
}

}  // namespace

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  return answer(graph, [&] {
    require(flags == 0);
    return Graph::create(nullptr)->handle();
  });
}

CUresult cuGraphDestroy(CUgraph handle) {
  return call([&] {
    const auto graph = Graph::get(handle);
    require(!graph->is_being_captured, CUDA_ERROR_ILLEGAL_STATE);
    require(graph->is_clients_own());
    graph->withdraw();
  });
}

CUresult cuGraphClone(CUgraph* clone, CUgraph graph) {
  return answer(clone, [&] { return Graph::get(graph)->clone()->handle(); });
}

CUresult cuGraphNodeFindInClone(CUgraphNode* found, CUgraphNode original, CUgraph clone) {
  return answer(found, [&] {
    Node::get(original);
    const auto& nodes = Graph::get(clone)->nodes();
    const auto copy =
        std::find_if(nodes.begin(), nodes.end(), [&](const auto& node) { return node->original() == original; });
    require(copy != nodes.end());
    return (*copy)->handle();
  });
}

CUresult cuGraphDestroyNode(CUgraphNode handle) {
  return call([&] {
    const auto node = Node::get(handle);
    node->graph().remove(*node);
  });
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  return answer(type, [&] { return Node::get(node)->type(); });
}
CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return give_nodes(graph, nodes, count, false);
}
CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return give_nodes(graph, nodes, count, true);
}

CUresult cuGraphGetEdges_v2(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data, size_t* count) {
  return call([&] {
    require(!from == !to);
    Dependencies sources;
    Dependencies targets;
    for (const auto& node : Graph::get(graph)->nodes()) {
      sources.insert(sources.end(), node->dependencies().begin(), node->dependencies().end());
      targets.resize(sources.size(), {node->handle(), {}});
    }
    size_t room = given(count);
    give_edges(targets, to, nullptr, &room);
    give_edges(sources, from, data, count);
  });
}

CUresult cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData* data, size_t* count) {
  return call([&] { give_edges(Node::get(node)->dependencies(), nodes, data, count); });
}

CUresult cuGraphNodeGetDependentNodes_v2(CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData* data, size_t* count) {
  return call([&] { give_edges(Node::get(node)->dependents(), nodes, data, count); });
}

CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                   const CUgraphEdgeData* data, size_t count) {
  return change_edges(&Graph::connect, graph, from, to, data, count);
}

CUresult cuGraphRemoveDependencies_v2(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                      const CUgraphEdgeData* data, size_t count) {
  return change_edges(&Graph::disconnect, graph, from, to, data, count);
}

CUresult cuGraphDebugDotPrint(CUgraph graph, const char* path, unsigned) {
  return call([&] {
    const std::string text = Graph::get(graph)->draw();
    FILE* file = std::fopen(&given(path), "we");
    require(file != nullptr, CUDA_ERROR_OPERATING_SYSTEM);
    const bool is_written = std::fputs(text.c_str(), file) >= 0;
    require(std::fclose(file) == 0 && is_written, CUDA_ERROR_OPERATING_SYSTEM);
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* instance, CUgraph graph, unsigned long long flags) {
  return answer(instance, [&] {
    Context::current();
    if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD)
      refuse(CUDA_ERROR_INVALID_VALUE, "only cuGraphInstantiateWithParams can upload");
    return GraphInstance::open(*Graph::get(graph), flags);
  });
}

CUresult cuGraphInstantiateWithParams(CUgraphExec* instance, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
  if (!parameters) return CUDA_ERROR_INVALID_VALUE;
  const CUresult result =
      cuGraphInstantiateWithFlags(instance, graph, parameters->flags & ~cuuint64_t{CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD});
  parameters->hErrNode_out = nullptr;
  parameters->result_out = result == CUDA_SUCCESS ? CUDA_GRAPH_INSTANTIATE_SUCCESS : CUDA_GRAPH_INSTANTIATE_ERROR;
  return result;
}

CUresult cuGraphExecDestroy(CUgraphExec instance) {
  return call([&] { GraphInstance::get(instance)->withdraw(); });
}
CUresult cuGraphExecGetFlags(CUgraphExec instance, cuuint64_t* flags) {
  return answer(flags, [&] { return GraphInstance::get(instance)->flags(); });
}
CUresult cuGraphLaunch(CUgraphExec instance, CUstream stream) {
  return call([&] { GraphInstance::get(instance)->launch(*Stream::resolve(stream)); });
}

CUresult cuGraphUpload(CUgraphExec instance, CUstream stream) {
  return call([&] {
    GraphInstance::get(instance);
    Stream::resolve(stream)->prepare();
  });
}

CUresult cuGraphExecUpdate_v2(CUgraphExec instance, CUgraph graph, CUgraphExecUpdateResultInfo* outcome) {
  return call([&] {
    given(outcome) = {CU_GRAPH_EXEC_UPDATE_ERROR};
    *outcome = GraphInstance::get(instance)->update(*Graph::get(graph));
    return outcome->result == CU_GRAPH_EXEC_UPDATE_SUCCESS ? CUDA_SUCCESS : CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
  });
}

CUresult cuGraphNodeSetEnabled(CUgraphExec instance, CUgraphNode node, unsigned is_enabled) {
  return call([&] { GraphInstance::get(instance)->is_enabled(node) = is_enabled; });
}
CUresult cuGraphNodeGetEnabled(CUgraphExec instance, CUgraphNode node, unsigned* is_enabled) {
  return answer(is_enabled, [&] { return GraphInstance::get(instance)->is_enabled(node); });
}

CUresult cuUserObjectCreate(CUuserObject* object, void* data, CUhostFn destroy, unsigned references, unsigned flags) {
  return answer(object, [&] {
    require(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    return UserObject::create(nullptr, destroy, data, references)->handle();
  });
}

CUresult cuUserObjectRetain(CUuserObject object, unsigned count) {
  return call([&] { UserObject::get(object)->retain(count); });
}
CUresult cuUserObjectRelease(CUuserObject object, unsigned count) {
  return call([&] { UserObject::get(object)->release(count); });
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject handle, unsigned count, unsigned flags) {
  return call([&] {
    require(flags <= CU_GRAPH_USER_OBJECT_MOVE);
    const auto object = UserObject::get(handle);
    Graph::get(graph)->retain(*object, count);
    if (flags) object->release(count);
  });
}

CUresult cuGraphReleaseUserObject(CUgraph graph, CUuserObject object, unsigned count) {
  return call([&] { Graph::get(graph)->release(object, count); });
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, size_t* count) {
  return cuGraphGetEdges_v2(graph, from, to, nullptr, count);
}
CUresult cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode* nodes, size_t* count) {
  return cuGraphNodeGetDependencies_v2(node, nodes, nullptr, count);
}
CUresult cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode* nodes, size_t* count) {
  return cuGraphNodeGetDependentNodes_v2(node, nodes, nullptr, count);
}
CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, size_t count) {
  return cuGraphAddDependencies_v2(graph, from, to, nullptr, count);
}
CUresult cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, size_t count) {
  return cuGraphRemoveDependencies_v2(graph, from, to, nullptr, count);
}

CUresult cuGraphInstantiate_v2(CUgraphExec* instance, CUgraph graph, CUgraphNode* failed_node, char* log,
                               size_t log_capacity) {
  store_if_wanted(failed_node, nullptr);
  store_text(log, log_capacity, "");
  return cuGraphInstantiateWithFlags(instance, graph, 0);
}

CUresult cuGraphInstantiate(CUgraphExec* instance, CUgraph graph, CUgraphNode* failed_node, char* log,
                            size_t log_capacity) {
  return cuGraphInstantiate_v2(instance, graph, failed_node, log, log_capacity);
}

CUresult cuGraphExecUpdate(CUgraphExec instance, CUgraph graph, CUgraphNode* failed_node,
                           CUgraphExecUpdateResult* reason) {
  CUgraphExecUpdateResultInfo outcome{};
  const CUresult result = cuGraphExecUpdate_v2(instance, graph, &outcome);
  store_if_wanted(failed_node, outcome.errorNode);
  store_if_wanted(reason, outcome.result);
  return result;
}
