#include "device/work/shared_event.hpp"

#include <atomic>
#include <thread>
#include <utility>

#include "device/context.hpp"
#include "device/ordering.hpp"
#include "device/work/stream.hpp"

namespace softwarp::device {
namespace {

struct Counts {
  std::atomic<uint64_t> made;
  std::atomic<uint64_t> happened;
};

Counts& counts_at(uint64_t address) { return *reinterpret_cast<Counts*>(address); }

}  // namespace

class SharedEvent::Happen final : public Task {
 public:
  explicit Happen(std::shared_ptr<SharedEvent> event) : event_(std::move(event)), record_(event_->last_seen_) {}

  void run(const ContextServices&) const override {
    ordering::may_signal();
    std::atomic<uint64_t>& happened = counts_at(event_->address_).happened;
    for (uint64_t old = happened; old < record_ && !happened.compare_exchange_weak(old, record_);) {
    }
  }
  void skip(const ContextServices& services) const override { run(services); }

 private:
  std::shared_ptr<SharedEvent> event_;
  uint64_t record_;
};

class SharedEvent::Await final : public Task {
 public:
  explicit Await(std::shared_ptr<SharedEvent> event) : event_(std::move(event)), record_(event_->last_seen_) {}

  void run(const ContextServices& services) const override {
    while (counts_at(event_->address_).happened < record_ && services.fault() == CUDA_SUCCESS) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }

 private:
  std::shared_ptr<SharedEvent> event_;
  uint64_t record_;
};

SharedEvent::SharedEvent(const Context& context)
    : own_(std::in_place,
           Allocation{.bytes = sizeof(Counts), .kind = MemoryKind::Descriptor, .device = context.device()}),
      address_(address_of(new(pointer_to(own_->address())) Counts{})),
      range_(share_memory(address_, MemoryKind::Descriptor)) {}

SharedEvent::SharedEvent(const SharedRange& range, const Context& context) : range_(range) {
  require(range.bytes == sizeof(Counts));
  address_ = import_memory(range, context);
}

SharedEvent::~SharedEvent() {
  if (!own_) close_imported_memory(address_);
}

void SharedEvent::record(Stream& stream) {
  last_seen_ = ++counts_at(address_).made;
  stream.push(std::make_shared<Happen>(shared_from_this()));
}

std::optional<Point> SharedEvent::foreign_record(const Context& context) {
  const Counts& counts = counts_at(address_);
  const uint64_t made = counts.made;
  if (std::exchange(last_seen_, made) == made) return std::nullopt;
  if (counts.happened >= made) return Point{};
  const auto queue = std::make_shared<Queue>(context.services());
  queue->push(std::make_shared<Await>(shared_from_this()));
  return Point{queue, queue->pushed()};
}

}  // namespace softwarp::device
