#pragma once

#include <array>
#include <map>
#include <optional>

#include "check/async/mbarriers.hpp"
#include "check/async/proxy_fences.hpp"

namespace softwarp::check {

// Remembers which of one cluster's asynchronous operations last wrote and read each word, and finds the accesses that
// conflict with one that their thread does not know to be complete.
class Transfers {
 public:
  // Who makes an access: some lanes, or an operation that they issue.
  struct Party {
    const exec::Warp& warp;
    Mask lanes;
    uint32_t site;
    exec::ByteRange::Use use;
    bool is_async;
  };
  struct Transfer {
    Stamp issue;
    Milestone done;
    Milestone has_read;  // a wait for its reads alone reaches this
    std::optional<exec::SharedPlace> barrier;
    bool reduces = false;
    bool may_outlive_block = false;
  };
  using Id = uint32_t;  // 0 is none

  Transfers(const ClusterView& view, const Mbarriers& mbarriers) : view_(view), mbarriers_(mbarriers) {}

  bool is_empty() const { return transfers_.size() == 1; }
  bool has_found_race() const { return has_found_race_; }
  Id add(const Transfer& transfer);
  // Checks an access against earlier transfers, and remembers it if it is one itself.
  void access_shared(const Party& party, exec::SharedPlace first, size_t bytes, Id id = 0);
  void access_global(const Party& party, uint64_t first, size_t bytes, Id id = 0);
  // Checks a transfer against the loads and stores of threads. `fenced` has the stores that its proxy sees.
  void meet_threads(const Party& party, exec::SharedPlace first, size_t bytes, const Clock* fenced);
  // Finds those that may still be using the memory of a block, all of whose threads know no more than this.
  void block_ended(const exec::Block& block, const Clock& known);

 private:
  static constexpr unsigned kCellBytes = 4;

  struct Cell {
    Id write = 0;
    std::array<Id, 2> reads{};  // the latest, and one that is waited for apart from it
  };
  struct Span {
    uint64_t end;
    Id write;
  };

  void check(const Party& party, Id earlier, bool was_read, ir::Space space, uint64_t address);
  void check_stamp(const Party& party, const Stamp& earlier, unsigned plane, uint32_t address, const Clock* fenced);
  std::string describe(const Party& party) const;

  const ClusterView& view_;
  const Mbarriers& mbarriers_;
  std::vector<Transfer> transfers_{Transfer{}};
  std::array<std::vector<Cell>, exec::Cluster::kMaxBlocks> cells_;
  std::map<uint64_t, Span> global_writes_;  // by their starts; none overlap
  bool has_found_race_ = false;
};

}  // namespace softwarp::check
