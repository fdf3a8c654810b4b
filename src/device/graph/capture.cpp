#include "device/graph/capture.hpp"

#include <algorithm>
#include <set>

#include "device/process.hpp"

namespace softwarp::device {
namespace {

std::vector<std::shared_ptr<Capture>>& active_captures() {
  static auto& captures = *new std::vector<std::shared_ptr<Capture>>;
  return captures;
}

}  // namespace

void Capture::begin(Stream& origin, CUstreamCaptureMode mode, std::shared_ptr<Graph> graph, const Dependencies& first) {
  static uint64_t last_id = 0;
  require(mode >= CU_STREAM_CAPTURE_MODE_GLOBAL && mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  require(origin.kind() != Stream::Kind::Legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(!origin.capture() && !(graph && graph->is_being_captured), CUDA_ERROR_ILLEGAL_STATE);
  for (const Dependency& dependency : first) graph->node(dependency.node);

  auto capture = std::make_shared<Capture>();
  capture->id_ = ++last_id;
  capture->mode_ = mode;
  capture->owns_graph_ = !graph;
  capture->graph_ = graph ? std::move(graph) : Graph::create(nullptr);
  capture->graph_->is_being_captured = true;
  capture->origin_ = origin.shared();
  capture->join(origin, first);
  active_captures().push_back(std::move(capture));
}

CUgraph Capture::end(Stream& stream) {
  const auto self = shared_from_this();
  if (&stream != origin_.get()) invalidate(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  CUresult result = CUDA_SUCCESS;
  if (mode_ != CU_STREAM_CAPTURE_MODE_RELAXED && thread_ != std::this_thread::get_id()) {
    result = CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
  } else if (!is_valid_) {
    result = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  } else if (!is_joined()) {
    result = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
  }
  const CUgraph graph = graph_->handle();
  finish(result == CUDA_SUCCESS);
  require(result == CUDA_SUCCESS, result);
  return graph;
}

// Whether the origin has waited for the work of every other stream.
bool Capture::is_joined() const {
  if (members_.size() == 1) return true;
  std::set<CUgraphNode> awaited;
  for (Dependencies unvisited = members_.at(origin_).frontier; !unvisited.empty();) {
    const auto node = Node::find(unvisited.back().node);
    unvisited.pop_back();
    if (node && awaited.insert(node->handle()).second) {
      unvisited.insert(unvisited.end(), node->dependencies().begin(), node->dependencies().end());
    }
  }
  return std::all_of(members_.begin(), members_.end(), [&](const auto& member) {
    const Dependencies& frontier = member.second.frontier;
    return std::all_of(frontier.begin(), frontier.end(),
                       [&](const Dependency& last) { return awaited.contains(last.node); });
  });
}

void Capture::finish(bool keeps_graph) {
  const auto self = shared_from_this();
  graph_->is_being_captured = false;
  if (owns_graph_ && !keeps_graph) graph_->withdraw();
  for (const auto& [stream, member] : members_) stream->set_capture(nullptr);
  members_.clear();
  origin_ = nullptr;
  graph_ = nullptr;
  std::erase(active_captures(), self);
}

void Capture::invalidate(CUresult reason) {
  is_valid_ = false;
  refuse(reason);
}

void Capture::add(Stream& stream, OperationPtr operation) {
  check_valid();
  Dependencies& last = members_.at(stream.shared()).frontier;
  last = {{graph_->add(std::move(operation), last)->handle(), {}}};
}

void Capture::update_frontier(Stream& stream, const Dependencies& nodes, bool replaces) {
  check_valid();
  for (const Dependency& dependency : nodes) graph_->node(dependency.node);
  Dependencies& last = members_[stream.shared()].frontier;
  if (replaces) last.clear();
  for (const Dependency& added : nodes) {
    const auto is_same = [&](const Dependency& other) { return other.node == added.node; };
    if (std::none_of(last.begin(), last.end(), is_same)) last.push_back(added);
  }
}

std::pair<const CUgraphNode*, const CUgraphEdgeData*> Capture::show_frontier(Stream& stream) {
  Member& member = members_.at(stream.shared());
  member.shown_nodes.clear();
  member.shown_data.clear();
  for (const Dependency& dependency : member.frontier) {
    member.shown_nodes.push_back(dependency.node);
    member.shown_data.push_back(dependency.data);
  }
  return {member.shown_nodes.data(), member.shown_data.data()};
}

void Capture::join(Stream& stream, const Dependencies& nodes) {
  if (stream.kind() == Stream::Kind::Legacy) invalidate(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (stream.capture() && stream.capture().get() != this) {
    stream.capture()->is_valid_ = false;
    invalidate(CUDA_ERROR_STREAM_CAPTURE_MERGE);
  }
  update_frontier(stream, nodes, /*replaces=*/false);
  stream.set_capture(shared_from_this());
}

// Another stream stays a member, since its work must still be joined.
void Capture::leave(Stream& stream) {
  if (&stream == origin_.get()) finish(/*keeps_graph=*/false);
}

bool Capture::is_any_active() { return !active_captures().empty(); }

template <typename Predicate>
void Capture::refuse_any(CUresult reason, const char* rule, Predicate is_affected) {
  bool is_refused = false;
  for (const auto& capture : active_captures()) {
    if (!is_affected(*capture)) continue;
    capture->is_valid_ = false;
    is_refused = true;
  }
  if (is_refused) refuse(reason, "{}; the capture is now invalid", rule);
}

bool Capture::has_member(const Context& context, bool blocking_only) const {
  return std::any_of(members_.begin(), members_.end(), [&](const auto& member) {
    const Stream& stream = *member.first;
    return stream.context().get() == &context && (!blocking_only || stream.kind() == Stream::Kind::Blocking);
  });
}

void Capture::refuse_unsafe_call() {
  constexpr const char* kRule =
      "this call is not allowed during a capture, unless that or this thread is in relaxed mode";
  refuse_any(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, kRule, [](const Capture& capture) {
    const CUstreamCaptureMode mode = this_thread().capture_mode;
    if (mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture.mode_ == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
    return capture.thread_ == std::this_thread::get_id() ||
           (mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture.mode_ == CU_STREAM_CAPTURE_MODE_GLOBAL);
  });
}

void Capture::refuse_legacy_stream(const Context& context) {
  refuse_any(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream cannot be used while a blocking one is captured",
             [&](const Capture& capture) { return capture.has_member(context, true); });
}

void Capture::refuse_synchronizing(const Context& context) {
  refuse_any(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
             "a context cannot be waited for while one of its streams is captured",
             [&](const Capture& capture) { return capture.has_member(context, false); });
}

bool Capture::involves_legacy_stream(const Context& context) {
  const auto& captures = active_captures();
  return std::any_of(captures.begin(), captures.end(),
                     [&](const auto& capture) { return capture->has_member(context, true); });
}

void Capture::abandon_all(const Context& context) {
  for (const auto captures = active_captures(); const auto& capture : captures) {
    if (capture->has_member(context, false)) capture->finish(/*keeps_graph=*/false);
  }
}

}  // namespace softwarp::device
