// Asynchronous work. An operation is recorded when it is issued and performed as late as PTX allows: when its thread
// waits for its group, or when someone tests the mbarrier that it signals. So a missing wait gives wrong bytes.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "exec/warp.hpp"

namespace softwarp::exec {

// A place in the shared memory of one of a cluster's blocks.
struct SharedPlace {
  Block* block = nullptr;
  uint32_t offset = 0;

  std::byte* pointer() const { return block->shared + offset; }
  bool operator==(const SharedPlace&) const = default;
};

// Host addresses, of shared or global memory.
struct ByteRange {
  enum class Use : uint8_t { Read, Write, Reduce };

  const std::byte* first = nullptr;
  size_t bytes = 0;
  Use use = Use::Read;
};

// Operations of different kinds are committed and waited for apart. Those of one kind are performed in the order in
// which a warp issued them, or for TensorCore, in which its block did.
enum class AsyncKind : uint8_t {
  Copy,         // cp.async
  Bulk,         // cp.async.bulk and cp.reduce.async.bulk, plain or through a tensor map
  Wgmma,        // wgmma.mma_async
  TensorCore,   // tcgen05.mma, .cp and .shift
  TensorLoad,   // tcgen05.ld
  TensorStore,  // tcgen05.st
  Store,        // st.async, red.async and clusterlaunchcontrol.try_cancel
};

struct Issuer {
  Warp* warp = nullptr;
  Mask lanes = 0;
  uint32_t site = 0;
  AsyncKind kind{};
  uint64_t serial = 0;  // rises through a cluster's life
};

// A wild access abandons the stack frames of these functions, as it does a routine's.
class AsyncOperation {
 public:
  virtual ~AsyncOperation() = default;

  // Runs in the default floating-point mode. A fault in it is blamed on the instruction that issued it.
  virtual void perform() = 0;
  // For a wait that asks only that the source be free. It comes before perform(), and at most once.
  virtual void read_source() {}
  // Appends all that it will read and write, for observers.
  virtual void list_ranges(std::vector<ByteRange>& ranges) const = 0;

  Issuer issuer;  // the queue fills this in
};

// The pending operations of one cluster.
class AsyncQueue {
 public:
  using Operation = std::unique_ptr<AsyncOperation>;

  // What the next operation's issuer will be.
  Issuer upcoming_issuer(Warp& warp, Mask lanes, AsyncKind kind) const {
    return {&warp, lanes, warp.block->site, kind, serial_ + 1};
  }
  // The operation joins the open group of each of these lanes.
  void issue(Warp& warp, Mask lanes, AsyncKind kind, Operation operation);
  void commit(Warp& warp, Mask lanes, AsyncKind kind);
  // Completes all but the lanes' latest `spared` committed groups.
  void wait(Warp& warp, Mask lanes, AsyncKind kind, unsigned spared);
  void wait_for_reads(Warp& warp, Mask lanes, AsyncKind kind, unsigned spared);
  // Each lane arrives at the mbarrier, in any block, once all that it has issued of this kind is complete.
  void arrive_after(Warp& warp, Mask lanes, AsyncKind kind, SharedPlace barrier);
  // The operation belongs to no group. Its completion takes `bytes` off the mbarrier's transaction count.
  void issue(Warp& warp, Mask lanes, AsyncKind kind, Operation operation, SharedPlace barrier, uint32_t bytes);
  // Performs what the warp has issued of this kind now. To observers, nobody has waited for it yet.
  void hurry(Warp& warp, AsyncKind kind);

  // Completes the oldest operation that signals this mbarrier, if there is one.
  bool signal(SharedPlace barrier);
  bool will_signal(SharedPlace barrier) const;
  // How many arrivals at this mbarrier are still to come.
  unsigned pending_arrivals(SharedPlace barrier) const;

  void start(std::optional<uint64_t> seed);
  void end_block(Block& block);
  // Returns whether anything was pending.
  bool complete_all();
  // Time passes: with a seed, something may complete.
  void tick();

 private:
  // An operation in a group, or without one, the end of a group.
  struct Entry {
    Operation operation;
    Mask lanes = 0;  // that have not waited for it
    bool is_read = false;
    bool is_performed = false;
  };
  using Line = std::vector<Entry>;

  // Either an operation with its bytes, or an arrival after the issuer's earlier operations.
  struct Signal {
    Issuer issuer;
    SharedPlace barrier;
    Operation operation;
    uint32_t bytes = 0;
  };

  Issuer next_issuer(Warp& warp, Mask lanes, AsyncKind kind);
  Line& line_of(const Warp& warp, AsyncKind kind);
  void find_due(const Line& line, Mask lanes, unsigned spared);
  static bool perform(Entry& entry);
  static bool perform_all(Line& line);
  static void drop_finished(Line& line);
  void add_signal(Signal signal);
  void deliver(size_t index);
  bool happens_early();

  std::vector<Line> lines_;  // for each rank, warp and kind, as far as any is used
  std::vector<Signal> signals_;
  std::vector<Mask> due_;  // for each entry of a line
  uint64_t serial_ = 0;
  std::optional<uint64_t> seed_;
};

}  // namespace softwarp::exec
