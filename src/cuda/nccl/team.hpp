// A communicator as its queued work knows it, which may outlive the handle.
#pragma once

#include <nccl.h>

#include <atomic>
#include <optional>

#include "shim/scalar.hpp"
#include "transport.hpp"

namespace softwarp::nccl {

using namespace shim;

enum class Kind : uint32_t {
  AllReduce,
  ReduceScatter,
  Reduce,
  AllGather,
  Gather,
  Broadcast,
  Scatter,
  AllToAll,
  Send,
  Receive
};

// One call.
struct Operation {
  Kind kind;
  const void* from;
  void* to;
  size_t count;  // for each rank
  ncclDataType_t type;
  int peer = 0;  // or the root
  ncclRedOp_t reduction = ncclSum;
  std::optional<Scalar<double>> factor;  // of this rank's terms
  const char* routine = "";
  uint32_t sequence = 0;

  size_t bytes() const;
  bool is_collective() const { return kind != Kind::Send && kind != Kind::Receive; }
};

size_t bytes_of(ncclDataType_t type);
// For the types that a factor may have.
cudaDataType data_type_of(ncclDataType_t type);
// Combines the ranks' terms, which lie one after another, in the order of the ranks.
void reduce(ncclDataType_t type, ncclRedOp_t reduction, const char* terms, int ranks, size_t count, void* result);

class Team {
 public:
  // `members` are numbered as the transport has them. Teams that share one differ in `context`.
  Team(std::shared_ptr<Transport> transport, std::vector<int> members, int rank, uint32_t context = 0);

  int rank() const { return rank_; }
  int ranks() const { return members_.size(); }

  // Gives it its place among this rank's calls, by which the other ranks' calls are matched with it.
  void number(Operation& operation);
  // Waits for the other ranks. A failure is reported and kept, and closes the transport.
  void perform(const Operation& operation) noexcept;
  // Collective. Null for no colour.
  std::shared_ptr<Team> split(int color, int key);

  ncclResult_t error() const { return error_; }
  // Work holds a copy of this while it is queued or running.
  std::shared_ptr<void> activity() const { return activity_; }
  bool is_busy() const { return activity_.use_count() > 1; }
  void abort();

 private:
  class Conversation;

  std::shared_ptr<Transport> transport_;
  std::shared_ptr<Transport> to_self_ = make_local_transports(1)[0];
  std::vector<int> members_;
  int rank_;
  uint32_t context_;
  uint32_t collectives_ = 0;
  std::vector<uint32_t> sends_, receives_;
  std::atomic<ncclResult_t> error_ = ncclSuccess;
  std::shared_ptr<void> activity_ = std::make_shared<char>();
};

}  // namespace softwarp::nccl
