#include "device/work/stream.hpp"

#include <algorithm>

#include "device/context.hpp"
#include "device/graph/capture.hpp"
#include "device/ordering.hpp"
#include "device/process.hpp"
#include "device/properties.hpp"

namespace softwarp::device {
namespace {

// Several times what a GPU queues, so that a program which holds up a stream while it submits more does not hang here.
constexpr uint64_t kMaxQueuedTasks = 4096;

class WaitTask final : public Task {
 public:
  explicit WaitTask(Point point) : point_(std::move(point)) {}
  void run(const ContextServices&) const override { point_.wait(); }

 private:
  Point point_;
};

class KeepAliveTask final : public Task {
 public:
  explicit KeepAliveTask(std::shared_ptr<const void> object) : object_(std::move(object)) {}
  void run(const ContextServices&) const override {}

 private:
  std::shared_ptr<const void> object_;
};

uint64_t new_stream_id() {
  static uint64_t last = 0;
  return ++last;
}

std::shared_ptr<Stream> per_thread_stream(const std::shared_ptr<Context>& context) {
  auto& streams = this_thread().default_streams;
  std::erase_if(streams, [](const auto& stream) { return !stream->context()->is_published(); });
  for (const auto& stream : streams) {
    if (stream->context() == context) return stream;
  }
  return streams.emplace_back(std::make_shared<Stream>(context, Stream::Kind::Blocking));
}

}  // namespace

Stream::Stream(std::shared_ptr<Context> context, Kind kind, int priority)
    : context_(std::move(context)),
      kind_(kind),
      id_(new_stream_id()),
      queue_(std::make_shared<Queue>(context_->services())) {
  set_priority(priority);
  if (kind != Kind::Legacy) ordering::note_new_stream();
}

std::shared_ptr<Stream> Stream::resolve(CUstream handle) {
  if (!handle) handle = this_thread().null_stream_is_per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  if (handle == CU_STREAM_LEGACY) return Context::current()->legacy_stream();
  if (handle == CU_STREAM_PER_THREAD) return per_thread_stream(Context::current());
  auto stream = get(handle);
  stream->context_->check_health();
  return stream;
}

int Stream::priority() const { return hints_.at(CU_LAUNCH_ATTRIBUTE_PRIORITY).priority; }

void Stream::set_priority(int priority) {
  hints_[CU_LAUNCH_ATTRIBUTE_PRIORITY].priority = std::clamp(priority, kGreatestStreamPriority, 0);
}

void Stream::submit(OperationPtr operation) {
  if (capture_) return capture_->add(*this, std::move(operation));
  prepare();
  operation->enqueue(*this);
}

void Stream::prepare() {
  if (queue_->pushed() >= queue_->finished() + kMaxQueuedTasks) {
    context_->wait({{queue_, queue_->pushed() - kMaxQueuedTasks / 2}});
  }
  refuse_if_captured();
  for (const Point& point : implied_waits()) wait_for(point);
}

void Stream::push(TaskPtr task) {
  queue_->push(std::move(task));
  context_->note_work(queue_, kind_ == Kind::Blocking);
}

void Stream::keep_alive(std::shared_ptr<const void> object) {
  if (!end().is_reached()) push(std::make_shared<KeepAliveTask>(std::move(object)));
}

void Stream::wait_for(const Point& point) {
  const bool is_implied = point.queue == queue_ || (point.queue == last_wait_.queue && point.count <= last_wait_.count);
  if (is_implied || ordering::is_known(point)) return;
  push(std::make_shared<WaitTask>(point));
  last_wait_ = point;
}

std::vector<Point> Stream::implied_waits() const {
  std::vector<Point> points =
      kind_ == Kind::Legacy ? context_->unfinished_work(/*blocking_only=*/true) : std::vector<Point>();
  for (const Point& gate : context_->gates()) points.push_back(gate);
  if (kind_ == Kind::Blocking && context_->is_published()) {
    if (Point legacy = context_->legacy_stream()->end(); !ordering::is_known(legacy))
      points.push_back(std::move(legacy));
  }
  return points;
}

// Waiting for the legacy stream is waiting for the blocking streams too, but not the other way round.
std::vector<Point> Stream::own_work() const {
  std::vector<Point> points = kind_ == Kind::Legacy ? implied_waits() : std::vector<Point>();
  if (Point point = end(); !ordering::is_known(point)) points.push_back(std::move(point));
  return points;
}

bool Stream::is_ready() {
  refuse_if_captured();
  return ordering::is_known(end()) && implied_waits().empty();
}

void Stream::wait_until_ready() {
  refuse_if_captured();
  std::vector<Point> points = implied_waits();
  points.push_back(end());
  context_->wait(points);
}

bool Stream::query() {
  refuse_if_captured();
  Capture::refuse_unsafe_call();
  const bool is_idle = ordering::have_happened(own_work());
  context_->catch_up();
  return is_idle;
}

void Stream::synchronize() {
  refuse_if_captured();
  Capture::refuse_unsafe_call();
  context_->wait(own_work());
}

void Stream::refuse_if_captured() {
  if (capture_) {
    capture_->spoil();
    refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
           "a stream that is being captured does not allow this; the capture is now invalid");
  }
  if (kind_ == Kind::Legacy) Capture::refuse_legacy_stream(*context_);
}

void Stream::on_withdraw() {
  if (const auto capture = capture_) capture->leave(*this);
}

}  // namespace softwarp::device
