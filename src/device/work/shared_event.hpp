#pragma once

#include <memory>
#include <optional>

#include "device/memory/sharing.hpp"
#include "device/work/queue.hpp"

namespace softwarp::device {

class Stream;

// The part of an interprocess event that all its processes see: how many records were made, and how many have happened.
class SharedEvent final : public std::enable_shared_from_this<SharedEvent> {
 public:
  explicit SharedEvent(const Context& context);
  SharedEvent(const SharedRange& range, const Context& context);
  ~SharedEvent();

  const SharedRange& range() const { return range_; }
  // For a stream that is prepared.
  void record(Stream& stream);
  // A point for the latest record, if another process has made one since the last call.
  std::optional<Point> foreign_record(const Context& context);

 private:
  class Happen;
  class Await;

  std::optional<OwnedMemory> own_;
  uint64_t address_;
  SharedRange range_;
  uint64_t last_seen_ = 0;
};

}  // namespace softwarp::device
