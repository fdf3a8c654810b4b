#include "device/graph/branches.hpp"

#include <algorithm>
#include <array>

namespace softwarp::device {
namespace {

// How many nodes of each branch are sure to have run.
using Progress = std::array<uint32_t, Branches::kMaxBranches>;

void merge(Progress& into, const Progress& other) {
  std::ranges::transform(into, other, into.begin(), [](uint32_t a, uint32_t b) { return std::max(a, b); });
}

// The first branch whose nodes all come before this one anyway, as an unused branch's do. Failing that, the shortest.
size_t choose_branch(const Progress& before, const Progress& lengths) {
  const auto free = std::ranges::mismatch(before, lengths, std::not_equal_to()).in2;
  return (free != lengths.end() ? free : std::ranges::min_element(lengths)) - lengths.begin();
}

}  // namespace

Branches::Branches(std::span<const size_t> order, const std::vector<std::vector<size_t>>& prerequisites) {
  std::vector<Progress> after(prerequisites.size());
  std::vector<size_t> branch_of(prerequisites.size());
  Progress lengths{};
  for (const size_t node : order) {
    for (const size_t earlier : prerequisites[node]) merge(after[node], after[earlier]);
    const size_t branch = branch_of[node] = choose_branch(after[node], lengths);
    after[node][branch] = ++lengths[branch];
    count_ = std::max(count_, branch + 1);

    Placement& placement = placements_.emplace_back(Placement{node, branch, {}});
    for (const size_t earlier : prerequisites[node]) {
      const size_t other = branch_of[earlier];
      const bool is_latest = after[earlier][other] == after[node][other];
      if (other != branch && is_latest) placement.awaited.push_back(earlier);
    }
  }
}

void Branches::launch(Stream& stream, const std::function<void(size_t node, Stream&)>& enqueue) {
  if (count_ == 1) {
    for (const Placement& placement : placements_) enqueue(placement.node, stream);
    return;
  }
  std::erase_if(side_streams_, [&](const auto& side) { return side->context() != stream.context(); });
  while (side_streams_.size() + 1 < count_)
    side_streams_.push_back(std::make_shared<Stream>(stream.context(), Stream::Kind::NonBlocking));
  for (const auto& side : side_streams_) side->wait_for(stream.end());

  std::vector<Point> ends(placements_.size());
  for (const Placement& placement : placements_) {
    Stream& own = placement.branch == 0 ? stream : *side_streams_[placement.branch - 1];
    for (const size_t earlier : placement.awaited) own.wait_for(ends[earlier]);
    enqueue(placement.node, own);
    ends[placement.node] = own.end();
  }
  for (const auto& side : side_streams_) stream.wait_for(side->end());
}

}  // namespace softwarp::device
