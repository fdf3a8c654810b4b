#pragma once

#include <chrono>
#include <memory>

#include "device/graph/capture.hpp"
#include "device/objects.hpp"
#include "device/work/operation.hpp"
#include "device/work/shared_event.hpp"

namespace softwarp::device {

class Event final : public Named<Event, CUevent> {
 public:
  Event(std::shared_ptr<Context> context, unsigned flags);
  // An event of another process.
  Event(std::shared_ptr<Context> context, const SharedRange& range);
  SharedRange share();

  // In a capture, an external record or wait becomes a node, and any other an edge.
  void record(Stream& stream, bool is_external = false);
  void hold_back(Stream& stream, bool is_external = false);
  // Holds back all the later work of a context.
  void hold_back(Context& context);
  // As record(), for a stream that is prepared.
  void enqueue_record(Stream& stream);
  // Refuses one that a launch attribute cannot record.
  void check_fit_for_launch() const;
  const Context& context() const { return *context_; }
  // The latest record, whichever process made it.
  const Point& point();

  bool query();
  void synchronize();
  // False if either has not happened yet.
  bool milliseconds_since(Event& start, float& milliseconds);

 private:
  struct Timestamp;

  void refuse_during_capture();

  const std::shared_ptr<Context> context_;
  const bool is_timed_;
  const bool is_shareable_;
  std::shared_ptr<SharedEvent> shared_;
  Point point_;
  std::shared_ptr<Timestamp> timestamp_;
  // If it was last recorded in a capture.
  std::shared_ptr<Capture> capture_;
  Dependencies captured_nodes_;
};

// A graph's node that records an event or waits for one.
class EventOperation final : public Operation {
 public:
  EventOperation(CUgraphNodeType type, std::shared_ptr<Event> event) : type_(type), event_(std::move(event)) {}

  CUgraphNodeType type() const override { return type_; }
  void enqueue(Stream& stream) const override;
  std::string describe() const override {
    return type_ == CU_GRAPH_NODE_TYPE_WAIT_EVENT ? "wait for event" : "record event";
  }
  CUevent event() const { return event_->handle(); }

 private:
  CUgraphNodeType type_;
  std::shared_ptr<Event> event_;
};

}  // namespace softwarp::device
