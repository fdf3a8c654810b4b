#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "device/work/stream.hpp"

namespace softwarp::device {

// Shares a graph's nodes out among streams, so that those with no path between them can run at once, and even wait for
// each other. A chain stays in the stream that launches it, and costs nothing more.
class Branches {
 public:
  // Past this many at once, nodes wait for others that they don't depend on.
  static constexpr size_t kMaxBranches = 32;

  Branches() = default;
  // Each node comes in the `order` after its prerequisites.
  Branches(std::span<const size_t> order, const std::vector<std::vector<size_t>>& prerequisites);

  // Afterwards the stream's later work follows all of the nodes.
  void launch(Stream& stream, const std::function<void(size_t node, Stream&)>& enqueue);

 private:
  struct Placement {
    size_t node;
    size_t branch;
    std::vector<size_t> awaited;  // nodes of other branches
  };

  std::vector<Placement> placements_;
  size_t count_ = 1;
  std::vector<std::shared_ptr<Stream>> side_streams_;
};

}  // namespace softwarp::device
