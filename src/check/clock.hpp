#pragma once

#include <cstdint>
#include <memory>

namespace softwarp::check {

// A vector clock: for some actors, the time up to which their accesses are known to have happened. It is an immutable
// Patricia tree, so a copy is a pointer, and a join costs as much as the two clocks differ.
class Clock {
 public:
  Clock() = default;
  Clock(uint64_t actor, uint32_t time);

  explicit operator bool() const { return root_ != nullptr; }
  bool operator==(const Clock&) const = default;  // the very same tree
  // 0 for an actor that it lacks.
  uint32_t time_of(uint64_t actor) const;
  void join(const Clock& other) {
    if (other && other != *this) root_ = join(root_, other.root_);
  }

 private:
  struct Node;
  using Tree = std::shared_ptr<const Node>;
  static Tree join(const Tree& a, const Tree& b);

  Tree root_;
};

}  // namespace softwarp::check
