#include "device/graph/conditional.hpp"

#include <map>

#include "device/context.hpp"
#include "device/graph/rules.hpp"
#include "device/process.hpp"

namespace softwarp::device {
namespace {

using Body = std::vector<TaskPtr>;

std::map<CUgraphConditionalHandle, std::weak_ptr<const Condition>>& unclaimed() {
  static auto& conditions = *new std::map<CUgraphConditionalHandle, std::weak_ptr<const Condition>>;
  return conditions;
}

class Branch final : public SimpleOperation {
 public:
  Branch(CUgraphConditionalNodeType kind, std::shared_ptr<const Condition> condition, std::vector<Body> bodies)
      : kind_(kind), condition_(std::move(condition)), bodies_(std::move(bodies)) {}

  CUgraphNodeType type() const override { return CU_GRAPH_NODE_TYPE_CONDITIONAL; }
  std::string describe() const override { return "conditional"; }

  void run(const ContextServices& services) const override {
    do {
      const uint32_t value = condition_->value();
      const size_t chosen = kind_ == CU_GRAPH_COND_TYPE_SWITCH ? value : value == 0;
      if (chosen >= bodies_.size()) return;
      for (const TaskPtr& task : bodies_[chosen]) task->run(services);
    } while (kind_ == CU_GRAPH_COND_TYPE_WHILE && services.fault() == CUDA_SUCCESS && !is_exiting());
  }

 private:
  CUgraphConditionalNodeType kind_;
  std::shared_ptr<const Condition> condition_;
  std::vector<Body> bodies_;
};

void flatten(const Graph& graph, Body& body, GraphBelongings& belongings) {
  belongings.add(graph);
  for (const Node* node : graph.sorted()) {
    check_fit_for_conditional_body(*node->operation());
    if (node->type() == CU_GRAPH_NODE_TYPE_GRAPH) {
      flatten(node->operation_as<ChildGraph>().graph(), body, belongings);
    } else if (node->type() != CU_GRAPH_NODE_TYPE_EMPTY) {
      const bool is_nested = node->type() == CU_GRAPH_NODE_TYPE_CONDITIONAL;
      body.push_back(std::dynamic_pointer_cast<const Task>(
          is_nested ? node->operation_as<ConditionalNode>().instantiate(belongings) : node->operation()));
      require(body.back() != nullptr);
    }
  }
}

}  // namespace

Condition::Condition(const Context& context, uint32_t default_value, unsigned flags)
    : word_({.bytes = sizeof(uint32_t), .kind = MemoryKind::Descriptor, .device = context.device()}),
      default_value_(default_value),
      has_default_(flags == CU_GRAPH_COND_ASSIGN_DEFAULT) {
  require(flags <= CU_GRAPH_COND_ASSIGN_DEFAULT);
  value() = 0;
}

CUgraphConditionalHandle Condition::open(Graph& graph, const Context& context, uint32_t default_value, unsigned flags) {
  const auto condition = std::make_shared<Condition>(context, default_value, flags);
  condition->graph_ = graph.handle();
  std::erase_if(unclaimed(), [](const auto& entry) { return entry.second.expired(); });
  unclaimed()[condition->word_.address()] = condition;
  graph.conditions.push_back(condition);
  return condition->word_.address();
}

std::shared_ptr<const Condition> Condition::claim(CUgraphConditionalHandle handle) {
  const auto entry = unclaimed().extract(handle);
  auto condition = entry ? entry.mapped().lock() : nullptr;
  require(condition != nullptr);
  return condition;
}

bool Condition::is_claimed() const { return !unclaimed().contains(word_.address()); }

void Condition::check_usable_in(CUgraphConditionalHandle handle, const Graph& graph) {
  const auto found = unclaimed().find(handle);
  const auto condition = found == unclaimed().end() ? nullptr : found->second.lock();
  const auto owner = condition ? Graph::find(condition->graph_) : nullptr;
  if (!owner || !owner->contains(graph))
    refuse(CUDA_ERROR_INVALID_VALUE,
           "the conditional handle must be unused, and made for this graph or one that holds it");
}

void Condition::run(const ContextServices&) const {
  if (has_default_) value() = default_value_;
}

void GraphBelongings::add(const Graph& graph) {
  for (auto& resource : graph.resources()) resources.push_back(std::move(resource));
  conditions.insert(conditions.end(), graph.conditions.begin(), graph.conditions.end());
}

ConditionalNode::ConditionalNode(const CUDA_CONDITIONAL_NODE_PARAMS& parameters) : kind_(parameters.type) {
  constexpr unsigned kMostCases = 1 << 16;
  const unsigned most = kind_ == CU_GRAPH_COND_TYPE_IF ? 2 : kind_ == CU_GRAPH_COND_TYPE_WHILE ? 1 : kMostCases;
  require(kind_ >= CU_GRAPH_COND_TYPE_IF && kind_ <= CU_GRAPH_COND_TYPE_SWITCH);
  require(parameters.size > 0 && parameters.size <= most);
  condition_ = Condition::claim(parameters.handle);
  for (unsigned i = 0; i < parameters.size; ++i) {
    const auto& body = bodies_.emplace_back(Graph::create(nullptr));
    body->is_embedded = true;
    body_handles_.push_back(body->handle());
  }
}

OperationPtr ConditionalNode::instantiate(GraphBelongings& belongings) const {
  std::vector<Body> bodies;
  for (const auto& body : bodies_) flatten(*body, bodies.emplace_back(), belongings);
  return std::make_shared<Branch>(kind_, condition_, std::move(bodies));
}

}  // namespace softwarp::device
