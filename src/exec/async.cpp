#include "exec/async.hpp"

#include <algorithm>
#include <utility>

#include "exec/async_observer.hpp"
#include "exec/cluster.hpp"
#include "exec/mbarrier.hpp"
#include "support/host/processor.hpp"
#include "support/shuffle.hpp"

namespace softwarp::exec {
namespace {

constexpr size_t kKinds = size_t(AsyncKind::Store) + 1;
constexpr size_t kLinesInBlock = kMaxWarps * kKinds;
// A GPU's queues have an end too. Past this, the older half of a line completes.
constexpr size_t kLongestLine = 1024;
constexpr unsigned kMostSpared = 63;

// Stands for an operation that an observer has refused.
class Refused final : public AsyncOperation {
 public:
  explicit Refused(const Issuer& by) { issuer = by; }
  void perform() override {}
  void list_ranges(std::vector<ByteRange>&) const override {}
};

void announce(AsyncQueue::Operation& operation, const Issuer& issuer, const Completion* completion = nullptr) {
  operation->issuer = issuer;
  AsyncObserver* observer = async_observer(*issuer.warp->block);
  if (observer && !observer->issued(*operation, completion)) operation = std::make_unique<Refused>(issuer);
}

// A fault in the work leaves the running block, warp and site at the instruction that issued it.
template <typename Work>
void on_behalf_of(const Issuer& issuer, Work work) {
  Block& block = *issuer.warp->block;
  const uint32_t site = std::exchange(block.site, issuer.site);
  Warp* const running = std::exchange(block.running, issuer.warp);
  Block* const running_block = std::exchange(block.cluster->running, &block);
  work();
  block.cluster->running = running_block;
  block.site = site;
  block.running = running;
}

bool share_line(const Issuer& a, const Issuer& b) {
  if (a.kind != b.kind) return false;
  return a.kind == AsyncKind::TensorCore ? a.warp->block == b.warp->block : a.warp == b.warp && a.lanes & b.lanes;
}

}  // namespace

void AsyncQueue::start(std::optional<uint64_t> seed) {
  seed_ = seed;
  if (serial_ == 0) return;
  serial_ = 0;
  for (Line& line : lines_) line.clear();
  signals_.clear();
}

Issuer AsyncQueue::next_issuer(Warp& warp, Mask lanes, AsyncKind kind) {
  return {&warp, lanes, warp.block->site, kind, ++serial_};
}

AsyncQueue::Line& AsyncQueue::line_of(const Warp& warp, AsyncKind kind) {
  const unsigned w = kind == AsyncKind::TensorCore ? 0 : warp.index;
  const size_t index = warp.block->rank * kLinesInBlock + w * kKinds + size_t(kind);
  if (index >= lines_.size()) lines_.resize(index + 1);
  return lines_[index];
}

bool AsyncQueue::happens_early() { return seed_ && next_random(*seed_) % 4 == 0; }

bool AsyncQueue::perform(Entry& entry) {
  if (!entry.operation || entry.is_performed) return false;
  entry.is_performed = true;
  on_behalf_of(entry.operation->issuer, [&] { entry.operation->perform(); });
  return true;
}

bool AsyncQueue::perform_all(Line& line) {
  bool any = false;
  for (Entry& entry : line) any |= perform(entry);
  return any;
}

// The end of a group matters only to the operations before it.
void AsyncQueue::drop_finished(Line& line) {
  Mask earlier = 0;
  for (Entry& entry : line) {
    if (entry.operation) {
      earlier |= entry.lanes;
    } else {
      entry.lanes &= earlier;
    }
  }
  std::erase_if(line, [](const Entry& entry) { return entry.lanes == 0; });
}

void AsyncQueue::issue(Warp& warp, Mask lanes, AsyncKind kind, Operation operation) {
  announce(operation, next_issuer(warp, lanes, kind));
  Line& line = line_of(warp, kind);
  if (line.size() >= kLongestLine) {
    AsyncObserver* observer = async_observer(*warp.block);
    for (Entry& entry : std::span(line).first(kLongestLine / 2)) {
      perform(entry);
      if (observer && entry.operation) observer->awaited(*entry.operation, entry.lanes, false);
      entry.lanes = 0;
    }
    drop_finished(line);
  }
  line.push_back({std::move(operation), lanes});
  if (happens_early()) perform_all(line);
}

void AsyncQueue::commit(Warp& warp, Mask lanes, AsyncKind kind) {
  Line& line = line_of(warp, kind);
  if (!line.empty()) line.push_back({nullptr, lanes});
}

// An entry is due in the lanes that have ended more than `spared` groups since.
void AsyncQueue::find_due(const Line& line, Mask lanes, unsigned spared) {
  spared = std::min(spared, kMostSpared);
  Mask more_than[kMostSpared + 1];
  std::fill_n(more_than, spared + 1, 0);
  due_.resize(line.size());
  for (size_t i = line.size(); i-- > 0;) {
    if (!line[i].operation) {
      for (unsigned n = spared; n > 0; --n) more_than[n] |= more_than[n - 1] & line[i].lanes;
      more_than[0] |= line[i].lanes & lanes;
    }
    due_[i] = more_than[spared] & line[i].lanes;
  }
}

void AsyncQueue::wait(Warp& warp, Mask lanes, AsyncKind kind, unsigned spared) {
  Line& line = line_of(warp, kind);
  AsyncObserver* observer = async_observer(*warp.block);
  find_due(line, lanes, spared);
  for (size_t i = 0; i < line.size(); ++i) {
    if (!due_[i] || !line[i].operation) continue;
    perform(line[i]);
    if (observer) observer->awaited(*line[i].operation, due_[i], false);
    line[i].lanes &= ~due_[i];
  }
  drop_finished(line);
}

void AsyncQueue::wait_for_reads(Warp& warp, Mask lanes, AsyncKind kind, unsigned spared) {
  Line& line = line_of(warp, kind);
  AsyncObserver* observer = async_observer(*warp.block);
  find_due(line, lanes, spared);
  for (size_t i = 0; i < line.size(); ++i) {
    Entry& entry = line[i];
    if (!due_[i] || !entry.operation || entry.is_read) continue;
    entry.is_read = true;
    if (!entry.is_performed) on_behalf_of(entry.operation->issuer, [&] { entry.operation->read_source(); });
    if (observer) observer->awaited(*entry.operation, due_[i], true);
  }
}

void AsyncQueue::hurry(Warp& warp, AsyncKind kind) { perform_all(line_of(warp, kind)); }

void AsyncQueue::arrive_after(Warp& warp, Mask lanes, AsyncKind kind, SharedPlace barrier) {
  const Issuer issuer = next_issuer(warp, lanes, kind);
  if (AsyncObserver* observer = async_observer(*warp.block)) observer->arrival_issued(issuer, barrier);
  add_signal({issuer, barrier, nullptr});
}

void AsyncQueue::issue(Warp& warp, Mask lanes, AsyncKind kind, Operation operation, SharedPlace barrier,
                       uint32_t bytes) {
  const Issuer issuer = next_issuer(warp, lanes, kind);
  const Completion completion{barrier, bytes};
  announce(operation, issuer, &completion);
  add_signal({issuer, barrier, std::move(operation), bytes});
}

void AsyncQueue::add_signal(Signal signal) {
  read_mbarrier(signal.barrier);
  // Lanes that are blocked on the barrier test it again, which is what completes the operation.
  ++signal.barrier.block->phases;
  signals_.push_back(std::move(signal));
  if (happens_early()) deliver(signals_.size() - 1);
  if (signals_.size() > kLongestLine) deliver(0);
}

void AsyncQueue::deliver(size_t index) {
  const Issuer issuer = signals_[index].issuer;
  const bool is_arrival = !signals_[index].operation;
  const SharedPlace barrier = signals_[index].barrier;
  // A thread's arrivals come in the order in which it asked for them, and after what an earlier phase waits for.
  for (size_t i = 0; is_arrival && i < index;) {
    const bool comes_first =
        signals_[i].barrier == barrier || (!signals_[i].operation && share_line(signals_[i].issuer, issuer));
    if (!comes_first) {
      ++i;
      continue;
    }
    const size_t before = signals_.size();
    deliver(i);
    index -= before - signals_.size();
    i = 0;
  }

  Signal& signal = signals_[index];
  if (is_arrival) {
    Line& line = line_of(*issuer.warp, issuer.kind);
    for (Entry& entry : line) {
      if (!entry.operation || entry.operation->issuer.serial > issuer.serial) continue;
      if (!share_line(entry.operation->issuer, issuer)) continue;
      perform(entry);
      entry.lanes = 0;
    }
    drop_finished(line);
  }
  on_behalf_of(issuer, [&] {
    if (!is_arrival) signal.operation->perform();
    if (AsyncObserver* observer = async_observer(*issuer.warp->block)) observer->signalling(issuer, barrier);
    const uint32_t arrivals = is_arrival ? std::popcount(issuer.lanes) : 0;
    check_arrivals(barrier, arrivals);
    update_mbarrier(barrier, is_arrival ? ir::MbarrierKind::Arrive : ir::MbarrierKind::CompleteBytes,
                    is_arrival ? arrivals : signal.bytes);
  });
  signals_.erase(signals_.begin() + ptrdiff_t(index));
}

bool AsyncQueue::signal(SharedPlace barrier) {
  const auto found = std::ranges::find(signals_, barrier, &Signal::barrier);
  if (found == signals_.end()) return false;
  deliver(found - signals_.begin());
  return true;
}

bool AsyncQueue::will_signal(SharedPlace barrier) const {
  return std::ranges::find(signals_, barrier, &Signal::barrier) != signals_.end();
}

unsigned AsyncQueue::pending_arrivals(SharedPlace barrier) const {
  unsigned count = 0;
  for (const Signal& signal : signals_) {
    if (signal.barrier == barrier && !signal.operation) count += std::popcount(signal.issuer.lanes);
  }
  return count;
}

// What signals another block stays pending, for that block to wait for.
void AsyncQueue::end_block(Block& block) {
  if (serial_ == 0) return;
  const host::FloatEnvironment exact;
  const auto concerns = [&](const Signal& signal) {
    return signal.barrier.block == &block || (!signal.operation && signal.issuer.warp->block == &block) ||
           signal.barrier.block->cluster->has_ended(*signal.barrier.block);
  };
  for (auto found = std::ranges::find_if(signals_, concerns); found != signals_.end();
       found = std::ranges::find_if(signals_, concerns)) {
    deliver(found - signals_.begin());
  }
  const size_t end = std::min(lines_.size(), (block.rank + 1) * kLinesInBlock);
  for (size_t i = block.rank * kLinesInBlock; i < end; ++i) {
    perform_all(lines_[i]);
    lines_[i].clear();
  }
}

bool AsyncQueue::complete_all() {
  if (serial_ == 0) return false;
  const host::FloatEnvironment exact;
  bool any = !signals_.empty();
  while (!signals_.empty()) deliver(0);
  for (Line& line : lines_) any |= perform_all(line);
  return any;
}

void AsyncQueue::tick() {
  if (serial_ == 0 || !happens_early()) return;
  const host::FloatEnvironment exact;
  if (!signals_.empty()) deliver(next_random(*seed_) % signals_.size());
  for (Line& line : lines_) {
    if (!line.empty() && happens_early()) perform_all(line);
  }
}

}  // namespace softwarp::exec
