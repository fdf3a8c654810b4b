#pragma once

#include <map>
#include <memory>
#include <vector>

#include "device/objects.hpp"
#include "device/work/operation.hpp"

namespace softwarp::device {

class Capture;
class Context;

// Launch attributes that only tune a GPU. They are kept so that clients read back what they set.
using Hints = std::map<CUlaunchAttributeID, CUlaunchAttributeValue>;

class Stream final : public Named<Stream, CUstream> {
 public:
  enum class Kind { Legacy, Blocking, NonBlocking };

  Stream(std::shared_ptr<Context> context, Kind kind, int priority = 0);

  // Takes the handles of the default streams too, and refuses a stream whose context has failed.
  static std::shared_ptr<Stream> resolve(CUstream handle);

  const std::shared_ptr<Context>& context() const { return context_; }
  Kind kind() const { return kind_; }
  uint64_t id() const { return id_; }
  int priority() const;
  void set_priority(int priority);
  Hints& hints() { return hints_; }

  // Runs an operation in its turn, or adds it to the graph that is being captured.
  void submit(OperationPtr operation);
  // Comes before any push(): waits while the queue is long, and applies the legacy stream's ordering. It refuses a
  // stream that is being captured.
  void prepare();
  void push(TaskPtr task);
  // Keeps an object until the work so far has finished.
  void keep_alive(std::shared_ptr<const void> object);
  // Holds back later work.
  void wait_for(const Point& point);
  Point end() const { return {queue_, queue_->pushed()}; }

  // Whether work that was submitted now would start at once.
  bool is_ready();
  // Waits until it would.
  void wait_until_ready();
  // As the client's calls of these names, which also tell it of a fault.
  bool query();
  void synchronize();

  const std::shared_ptr<Capture>& capture() const { return capture_; }
  void set_capture(std::shared_ptr<Capture> capture) { capture_ = std::move(capture); }
  // For what no graph can hold.
  void refuse_if_captured();

 private:
  // The unfinished work of other streams that the legacy stream's rules put before this one's next.
  std::vector<Point> implied_waits() const;
  std::vector<Point> own_work() const;
  void on_withdraw() override;

  const std::shared_ptr<Context> context_;
  const Kind kind_;
  const uint64_t id_;
  const std::shared_ptr<Queue> queue_;
  Hints hints_;
  std::shared_ptr<Capture> capture_;
  Point last_wait_;
};

}  // namespace softwarp::device
