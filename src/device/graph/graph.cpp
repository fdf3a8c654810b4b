#include "device/graph/graph.hpp"

#include <algorithm>
#include <cstring>
#include <set>
#include <unordered_map>

#include "device/code/launch.hpp"
#include "device/graph/conditional.hpp"
#include "device/graph/rules.hpp"
#include "device/memory/graph_memory.hpp"
#include "device/process.hpp"
#include "device/work/workers.hpp"

namespace softwarp::device {
namespace {

Dependencies::const_iterator find_edge(const Dependencies& edges, CUgraphNode node) {
  return std::find_if(edges.begin(), edges.end(), [&](const Dependency& edge) { return edge.node == node; });
}

void erase_edge(Dependencies& edges, CUgraphNode node) { edges.erase(find_edge(edges, node)); }

Graph* child_of(const Node& node) {
  return node.type() == CU_GRAPH_NODE_TYPE_GRAPH ? &node.operation_as<ChildGraph>().graph() : nullptr;
}

// The graphs that a node owns.
std::vector<Graph*> graphs_in(const Node& node) {
  if (Graph* child = child_of(node)) return {child};
  std::vector<Graph*> bodies;
  if (node.type() == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
    for (const auto& body : node.operation_as<ConditionalNode>().bodies()) bodies.push_back(body.get());
  }
  return bodies;
}

bool is_memory_node(const Node& node) {
  return node.type() == CU_GRAPH_NODE_TYPE_MEM_ALLOC || node.type() == CU_GRAPH_NODE_TYPE_MEM_FREE;
}

// Nodes run one at a time, so those that may wait for another branch come as late as they can.
bool may_wait(const Node& node) {
  return node.type() == CU_GRAPH_NODE_TYPE_WAIT_EVENT ||
         (node.type() == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP && node.operation_as<WordOperations>().may_wait());
}

void draw_nodes(const Graph& graph, std::string& text) {
  text += fmt::format("subgraph \"cluster_{}\" {{\n", static_cast<void*>(graph.handle()));
  for (const auto& node : graph.nodes()) {
    const void* name = node->handle();
    text += fmt::format("\"{}\" [label=\"{}\"];\n", name, node->operation()->describe());
    for (const Dependency& edge : node->dependencies()) {
      text += fmt::format("\"{}\" -> \"{}\";\n", static_cast<void*>(edge.node), name);
    }
    for (const Graph* inner : graphs_in(*node)) draw_nodes(*inner, text);
  }
  text += "}\n";
}

}  // namespace

Dependencies make_dependencies(const CUgraphNode* nodes, const CUgraphEdgeData* data, size_t count) {
  require(nodes || count == 0);
  Dependencies dependencies;
  for (size_t i = 0; i < count; ++i) dependencies.push_back({nodes[i], data ? data[i] : CUgraphEdgeData{}});
  return dependencies;
}

void Node::set_operation(OperationPtr operation) {
  require(operation->type() == type() && !is_memory_node(*this));
  on_withdraw();
  operation_ = std::move(operation);
  if (!shown_pointers_.empty()) show_arguments();
}

void** Node::show_arguments() {
  const auto& launch = operation_as<KernelLaunch>();
  const lower::KernelInfo& info = launch.function().info();
  shown_bytes_.assign(launch.arguments(), launch.arguments() + info.parameter_bytes);
  shown_pointers_.clear();
  for (const lower::Parameter& parameter : info.parameters)
    shown_pointers_.push_back(shown_bytes_.data() + parameter.offset);
  return shown_pointers_.data();
}

void Node::on_withdraw() {
  for (Graph* inner : graphs_in(*this)) inner->withdraw();
}

UserObject::UserObject(CUhostFn destroy, void* data, unsigned references) : references_(references) {
  require(destroy && references > 0 && references <= INT32_MAX);
  // On another thread, since this one may hold the device's lock. Without a thread to be had, the resource stays.
  const auto destroy_later = [destroy, data](const void*) {
    try {
      start_job([destroy, data] {
        this_thread().is_in_callback = true;
        destroy(data);
        this_thread().is_in_callback = false;
      });
    } catch (const std::exception& error) {
      report(error.what());
    }
  };
  resource_ = held_ = std::shared_ptr<const void>(static_cast<const void*>(this), destroy_later);
}

void UserObject::retain(unsigned count) {
  require(count > 0 && count <= INT32_MAX);
  held_ = share();
  references_ += count;
}

void UserObject::release(unsigned count) {
  require(count > 0 && count <= references_);
  if ((references_ -= count) == 0) held_ = nullptr;
  if (resource_.expired()) withdraw();
}

std::shared_ptr<const void> UserObject::share() const {
  auto resource = resource_.lock();
  require(resource != nullptr);
  return resource;
}

std::shared_ptr<Node> Graph::node(CUgraphNode handle) const {
  auto found = Node::get(handle);
  require(&found->graph_ == this);
  return found;
}

void Graph::check_dependencies(const Dependencies& dependencies) const {
  require(is_published());
  std::set<CUgraphNode> distinct;
  for (const Dependency& dependency : dependencies) require(distinct.insert(node(dependency.node)->handle()).second);
}

void Graph::note_memory_node(const Operation& operation) {
  const auto* node = dynamic_cast<const MemoryOperation*>(&operation);
  if (!node) return;
  const uint64_t address = node->memory().parameters().dptr;
  if (node->allocates()) {
    allocated_addresses_.insert(address);
    return;
  }
  node->memory().note_free_node(allocated_addresses_.contains(address));
  require(freed_addresses_.insert(address).second);
}

std::shared_ptr<Node> Graph::add(OperationPtr operation, const Dependencies& dependencies) {
  check_dependencies(dependencies);
  for (const Dependency& dependency : dependencies)
    check_edge(node(dependency.node)->type(), operation->type(), dependency.data);
  note_memory_node(*operation);
  auto added = nodes_.emplace_back(Node::create(nullptr, *this, std::move(operation)));
  for (const Dependency& dependency : dependencies) connect(dependency, added->handle());
  return added;
}

void Graph::remove(Node& removed) {
  if (is_being_captured) refuse(CUDA_ERROR_ILLEGAL_STATE, "a graph that is being captured cannot lose a node");
  require(!has_memory_nodes(), CUDA_ERROR_NOT_SUPPORTED);
  for (const Dependency& edge : removed.dependencies_) erase_edge(node(edge.node)->dependents_, removed.handle());
  for (const Dependency& edge : removed.dependents_) erase_edge(node(edge.node)->dependencies_, removed.handle());
  removed.withdraw();
  std::erase(nodes_, removed.shared());
}

void Graph::connect(const Dependency& from, CUgraphNode to) {
  const auto source = node(from.node);
  Dependencies& edges = node(to)->dependencies_;
  require(from.node != to && find_edge(edges, from.node) == edges.end());
  check_edge(source->type(), node(to)->type(), from.data);
  edges.push_back(from);
  source->dependents_.push_back({to, from.data});
}

void Graph::disconnect(const Dependency& from, CUgraphNode to) {
  Dependencies& edges = node(to)->dependencies_;
  const auto edge = find_edge(edges, from.node);
  require(edge != edges.end() && std::memcmp(&edge->data, &from.data, sizeof from.data) == 0);
  require(!has_memory_nodes(), CUDA_ERROR_NOT_SUPPORTED);
  edges.erase(edge);
  erase_edge(node(from.node)->dependents_, to);
}

std::vector<Node*> Graph::sorted() const {
  std::unordered_map<CUgraphNode, size_t> indices;
  std::vector<size_t> waits_for(nodes_.size());
  std::set<std::pair<bool, size_t>> ready;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    indices[nodes_[i]->handle()] = i;
    waits_for[i] = nodes_[i]->dependencies_.size();
    if (waits_for[i] == 0) ready.emplace(may_wait(*nodes_[i]), i);
  }
  std::vector<Node*> order;
  while (!ready.empty()) {
    order.push_back(nodes_[ready.extract(ready.begin()).value().second].get());
    for (const Dependency& edge : order.back()->dependents_) {
      if (const size_t i = indices[edge.node]; --waits_for[i] == 0) ready.emplace(may_wait(*nodes_[i]), i);
    }
  }
  require(order.size() == nodes_.size());
  return order;
}

std::shared_ptr<Graph> Graph::clone() const {
  require(!has_memory_nodes(), CUDA_ERROR_NOT_SUPPORTED);
  for (const auto& node : nodes_) require(node->type() != CU_GRAPH_NODE_TYPE_CONDITIONAL, CUDA_ERROR_NOT_SUPPORTED);
  auto copy = create(nullptr);
  copy->retained_ = retained_;
  std::unordered_map<CUgraphNode, CUgraphNode> copies;
  for (const auto& original : nodes_) {
    const Graph* child = child_of(*original);
    const auto added = copy->add(child ? std::make_shared<ChildGraph>(child->clone()) : original->operation_, {});
    added->original_ = original->handle();
    copies[original->handle()] = added->handle();
  }
  for (const auto& original : nodes_) {
    for (const Dependency& edge : original->dependencies_)
      copy->connect({copies[edge.node], edge.data}, copies[original->handle()]);
  }
  return copy;
}

bool Graph::has_memory_nodes() const {
  return std::any_of(nodes_.begin(), nodes_.end(), [](const auto& node) {
    const Graph* child = child_of(*node);
    return child ? child->has_memory_nodes() : is_memory_node(*node);
  });
}

bool Graph::contains(const Graph& other) const {
  for (const auto& node : nodes_) {
    for (const Graph* inner : graphs_in(*node)) {
      if (inner->contains(other)) return true;
    }
  }
  return this == &other;
}

std::string Graph::draw() const {
  std::string text = "digraph dot {\n";
  draw_nodes(*this, text);
  return text + "}\n";
}

void Graph::retain(const UserObject& object, unsigned count) {
  require(count > 0 && count <= INT32_MAX);
  auto resource = object.share();
  Retained& retained = retained_[object.handle()];
  retained.resource = std::move(resource);
  retained.count += count;
}

void Graph::release(CUuserObject object, unsigned count) {
  const auto found = retained_.find(object);
  require(found != retained_.end() && count > 0 && count <= found->second.count);
  if ((found->second.count -= count) == 0) retained_.erase(found);
}

std::vector<std::shared_ptr<const void>> Graph::resources() const {
  std::vector<std::shared_ptr<const void>> all;
  for (const auto& [handle, retained] : retained_) all.push_back(retained.resource);
  return all;
}

void Graph::on_withdraw() {
  for (const auto& node : nodes_) node->withdraw();
  nodes_.clear();
  retained_.clear();
}

}  // namespace softwarp::device
