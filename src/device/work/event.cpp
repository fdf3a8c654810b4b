#include "device/work/event.hpp"

#include "device/context.hpp"
#include "device/ordering.hpp"
#include "device/work/stream.hpp"

namespace softwarp::device {

struct Event::Timestamp final : Task {
  void run(const ContextServices&) const override { time = std::chrono::steady_clock::now(); }

  mutable std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
};

Event::Event(std::shared_ptr<Context> context, unsigned flags)
    : context_(std::move(context)),
      is_timed_(!(flags & CU_EVENT_DISABLE_TIMING)),
      is_shareable_(flags & CU_EVENT_INTERPROCESS) {
  require(flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS));
  require(!(flags & CU_EVENT_INTERPROCESS) || !is_timed_);
}

Event::Event(std::shared_ptr<Context> context, const SharedRange& range)
    : Event(std::move(context), CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS) {
  shared_ = std::make_shared<SharedEvent>(range, *context_);
}

// Making the shared part waits for the device, so an earlier record has happened by then.
SharedRange Event::share() {
  require(is_shareable_, CUDA_ERROR_INVALID_HANDLE);
  if (!shared_) shared_ = std::make_shared<SharedEvent>(*context_);
  return shared_->range();
}

const Point& Event::point() {
  if (shared_) point_ = shared_->foreign_record(*context_).value_or(point_);
  return point_;
}

void Event::record(Stream& stream, bool is_external) {
  require(stream.context() == context_, CUDA_ERROR_INVALID_HANDLE);
  if (is_external) {
    require(stream.capture() != nullptr, CUDA_ERROR_ILLEGAL_STATE);
    stream.submit(std::make_shared<EventOperation>(CU_GRAPH_NODE_TYPE_EVENT_RECORD, shared()));
  } else if (stream.capture()) {
    stream.capture()->check_valid();
    if (is_shareable_) refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a capture cannot record an interprocess event");
    capture_ = stream.capture();
    captured_nodes_ = capture_->frontier(stream);
  } else {
    stream.prepare();
    enqueue_record(stream);
  }
}

void Event::check_fit_for_launch() const {
  if (is_timed_ || is_shareable_)
    refuse(CUDA_ERROR_NOT_SUPPORTED, "an event that a launch records must be neither timed nor interprocess");
}

void Event::enqueue_record(Stream& stream) {
  capture_ = nullptr;
  if (is_timed_) {
    timestamp_ = std::make_shared<Timestamp>();
    if (!stream.end().is_reached()) stream.push(timestamp_);
  }
  if (shared_) shared_->record(stream);
  point_ = stream.end();
}

void Event::hold_back(Stream& stream, bool is_external) {
  if (is_external) {
    require(stream.capture() != nullptr, CUDA_ERROR_ILLEGAL_STATE);
    stream.submit(std::make_shared<EventOperation>(CU_GRAPH_NODE_TYPE_WAIT_EVENT, shared()));
  } else if (capture_) {
    require(capture_->is_active());
    capture_->join(stream, captured_nodes_);
  } else if (stream.capture()) {
    if (point_.queue) stream.capture()->invalidate(CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  } else {
    stream.prepare();
    stream.wait_for(point());
  }
}

void Event::hold_back(Context& context) {
  if (capture_ && capture_->is_active()) capture_->invalidate(CUDA_ERROR_CAPTURED_EVENT);
  Capture::refuse_synchronizing(context);
  context.add_gate(point());
}

void Event::refuse_during_capture() {
  if (!capture_) return Capture::refuse_unsafe_call();
  require(capture_->is_active());
  capture_->invalidate(CUDA_ERROR_CAPTURED_EVENT);
}

bool Event::query() {
  refuse_during_capture();
  const bool has_happened = ordering::have_happened({point()});
  context_->catch_up();
  return has_happened;
}

void Event::synchronize() {
  refuse_during_capture();
  context_->wait({point()});
}

bool Event::milliseconds_since(Event& start, float& milliseconds) {
  if (start.context_ != context_) refuse(CUDA_ERROR_INVALID_HANDLE, "the events belong to different contexts");
  for (Event* event : {&start, this}) {
    if (event->capture_) event->refuse_during_capture();
  }
  const bool have_happened = ordering::have_happened({start.point(), point()});
  context_->catch_up();
  require(timestamp_ && start.timestamp_, CUDA_ERROR_INVALID_HANDLE);
  if (have_happened)
    milliseconds = std::chrono::duration<float, std::milli>(timestamp_->time - start.timestamp_->time).count();
  return have_happened;
}

void EventOperation::enqueue(Stream& stream) const {
  type_ == CU_GRAPH_NODE_TYPE_WAIT_EVENT ? stream.wait_for(event_->point()) : event_->enqueue_record(stream);
}

}  // namespace softwarp::device
