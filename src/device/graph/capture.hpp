#pragma once

#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "device/graph/graph.hpp"
#include "device/work/stream.hpp"

namespace softwarp::device {

class Context;

// Turns what is submitted to some streams into a graph.
class Capture : public std::enable_shared_from_this<Capture> {
 public:
  // A null graph asks for a new one.
  static void begin(Stream& origin, CUstreamCaptureMode mode, std::shared_ptr<Graph> graph, const Dependencies& first);
  CUgraph end(Stream& stream);

  uint64_t id() const { return id_; }
  Graph& graph() const { return *graph_; }
  bool is_active() const { return graph_ != nullptr; }
  bool is_valid() const { return is_valid_; }
  void check_valid() const { require(is_valid_, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED); }
  void spoil() { is_valid_ = false; }
  // Spoils it, and refuses the call that did.
  [[noreturn]] void invalidate(CUresult reason);

  void add(Stream& stream, OperationPtr operation);
  // The nodes that a stream's next will depend on.
  const Dependencies& frontier(Stream& stream) { return members_.at(stream.shared()).frontier; }
  void update_frontier(Stream& stream, const Dependencies& nodes, bool replaces);
  // The frontier in the API's two arrays, which last until it is asked for again.
  std::pair<const CUgraphNode*, const CUgraphEdgeData*> show_frontier(Stream& stream);
  // Makes a stream wait for some nodes, and so take part.
  void join(Stream& stream, const Dependencies& nodes);
  // For a stream that is being destroyed.
  void leave(Stream& stream);

  static bool is_any_active();
  // Each of these invalidates the captures that make it refuse.
  // A call that a graph would not replay, such as an allocation.
  static void refuse_unsafe_call();
  static void refuse_legacy_stream(const Context& context);
  static void refuse_synchronizing(const Context& context);

  static bool involves_legacy_stream(const Context& context);
  static void abandon_all(const Context& context);

 private:
  struct Member {
    Dependencies frontier;
    std::vector<CUgraphNode> shown_nodes;
    std::vector<CUgraphEdgeData> shown_data;
  };

  template <typename Predicate>
  static void refuse_any(CUresult reason, const char* rule, Predicate is_affected);
  bool has_member(const Context& context, bool blocking_only) const;
  bool is_joined() const;
  void finish(bool keeps_graph);

  uint64_t id_ = 0;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::thread::id thread_ = std::this_thread::get_id();
  std::shared_ptr<Graph> graph_;
  bool owns_graph_ = false;
  bool is_valid_ = true;
  std::shared_ptr<Stream> origin_;
  std::map<std::shared_ptr<Stream>, Member> members_;
};

}  // namespace softwarp::device
