// The calls that communicate, and their groups. A group's calls in one stream become one piece of work.
#include <algorithm>
#include <future>
#include <utility>

#include "communicator.hpp"

using namespace softwarp::nccl;

namespace {

struct Call {
  ncclComm* communicator;
  CUstream stream;
  Operation operation;
  std::optional<ncclComm::Factor> factor;
};

struct Group {
  int depth = 0;
  std::vector<Call> calls;
  std::vector<std::function<void()>> setups;
};

thread_local Group group;

void run_side_by_side(const std::vector<std::function<void()>>& jobs) {
  std::vector<std::future<void>> others;
  for (size_t i = 1; i < jobs.size(); ++i) others.push_back(std::async(std::launch::async, jobs[i]));
  if (!jobs.empty()) jobs[0]();
  for (std::future<void>& other : others) other.get();
}

void name_operands(Work& work, const Operation& operation, const Team& team) {
  const int64_t all = team.ranks();
  const int64_t at_root = team.rank() == operation.peer ? 1 : 0;
  const auto name = [&](int64_t blocks_read, int64_t blocks_written) {
    const int64_t bytes = operation.bytes();
    work.reads("sendbuff", static_cast<const char*>(operation.from), {blocks_read * bytes});
    work.writes("recvbuff", static_cast<const char*>(operation.to), {blocks_written * bytes});
  };
  switch (operation.kind) {
    case Kind::AllReduce: return name(1, 1);
    case Kind::ReduceScatter: return name(all, 1);
    case Kind::Reduce: return name(1, at_root);
    case Kind::AllGather: return name(1, all);
    case Kind::Gather: return name(1, at_root * all);
    case Kind::Broadcast: return name(at_root, 1);
    case Kind::Scatter: return name(at_root * all, 1);
    case Kind::AllToAll: return name(all, all);
    case Kind::Send: return name(1, 0);
    case Kind::Receive: return name(0, 1);
  }
}

// A communicator's collectives run in their order. Sends and receives must not wait for each other, so each has a
// thread.
void submit(std::vector<Call>& calls) {
  const ncclComm& first = *calls[0].communicator;
  const ContextScope scope(first.context);
  current_routine() = calls[0].operation.routine;
  Work work(first, calls[0].stream);
  const bool is_captured = is_capturing(calls[0].stream);
  std::vector<std::shared_ptr<void>> activities;
  std::map<std::shared_ptr<Team>, std::vector<Operation>> collectives;
  std::vector<std::function<void()>> jobs;
  for (auto& [communicator, stream, operation, factor] : calls) {
    Team& team = communicator->healthy_team();
    name_operands(work, operation, team);
    if (factor) {
      const bool is_on_device = factor->on_device != nullptr;
      operation.factor.emplace(work, "the scalar", is_on_device ? factor->on_device : &factor->bits,
                               data_type_of(factor->type), is_on_device);
    }
    team.number(operation);
    if (!is_captured) activities.push_back(team.activity());
    if (operation.is_collective()) {
      collectives[communicator->team].push_back(operation);
    } else {
      jobs.emplace_back([owner = communicator->team, transfer = operation] { owner->perform(transfer); });
    }
  }
  for (const auto& queue : collectives) {
    jobs.emplace_back([queue] {
      for (const Operation& operation : queue.second) queue.first->perform(operation);
    });
  }
  work.submit_blocking([jobs = std::move(jobs), activities = std::move(activities)] { run_side_by_side(jobs); });
}

void start_group() { ++group.depth; }

void end_group() {
  if (group.depth == 0) refuse(ncclInvalidUsage, "no group has been started");
  if (--group.depth > 0) return;
  Group ended = std::exchange(group, {});
  run_side_by_side(ended.setups);
  for (const Call& call : ended.calls) ncclComm::enter(call.communicator);
  for (auto start = ended.calls.begin(); start != ended.calls.end();) {
    const auto end = std::stable_partition(start, ended.calls.end(), [first = *start](const Call& call) {
      return call.stream == first.stream && call.communicator->context == first.communicator->context;
    });
    std::vector<Call> together(start, end);
    submit(together);
    start = end;
  }
}

void add(ncclComm& communicator, CUstream stream, Operation operation) {
  const Team& team = communicator.healthy_team();
  require(operation.peer >= 0 && operation.peer < team.ranks(), operation.is_collective() ? "root" : "peer");
  require(operation.count <= INT64_MAX / team.ranks() / bytes_of(operation.type), "count");
  operation.routine = current_routine();
  Call call{&communicator, stream, operation};
  if (operation.reduction < 0 || operation.reduction >= ncclNumOps) {
    const auto found = communicator.factors.find(operation.reduction);
    require(found != communicator.factors.end() && found->second.type == operation.type, "op");
    call.factor = found->second;
    call.operation.reduction = ncclSum;
  }
  if (operation.count == 0 && operation.is_collective()) return;
  start_group();
  group.calls.push_back(call);
  end_group();
}

template <Kind kind>
void reduce_to_all(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t reduction,
                   ncclComm& communicator, CUstream stream) {
  add(communicator, stream, {kind, from, to, count, type, 0, reduction});
}

void reduce_to_root(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t reduction, int root,
                    ncclComm& communicator, CUstream stream) {
  add(communicator, stream, {Kind::Reduce, from, to, count, type, root, reduction});
}

template <Kind kind>
void move_among_all(const void* from, void* to, size_t count, ncclDataType_t type, ncclComm& communicator,
                    CUstream stream) {
  add(communicator, stream, {kind, from, to, count, type});
}

template <Kind kind>
void move_with_root(const void* from, void* to, size_t count, ncclDataType_t type, int root, ncclComm& communicator,
                    CUstream stream) {
  add(communicator, stream, {kind, from, to, count, type, root});
}

template <Kind kind>
void move_one_buffer(const void* buffer, size_t count, ncclDataType_t type, int peer, ncclComm& communicator,
                     CUstream stream) {
  add(communicator, stream, {kind, buffer, const_cast<void*>(buffer), count, type, peer});
}

}  // namespace

void softwarp::nccl::when_group_ends(std::function<void()> setup) {
  start_group();
  group.setups.push_back(std::move(setup));
  end_group();
}

ENTRY(ncclGroupStart, start_group)
ENTRY(ncclGroupEnd, end_group)
ENTRY(ncclAllReduce, reduce_to_all<Kind::AllReduce>)
ENTRY(ncclReduceScatter, reduce_to_all<Kind::ReduceScatter>)
ENTRY(ncclReduce, reduce_to_root)
ENTRY(ncclAllGather, move_among_all<Kind::AllGather>)
ENTRY(ncclAlltoAll, move_among_all<Kind::AllToAll>)
ENTRY(ncclBroadcast, move_with_root<Kind::Broadcast>)
ENTRY(ncclGather, move_with_root<Kind::Gather>)
ENTRY(ncclScatter, move_with_root<Kind::Scatter>)
ENTRY(ncclBcast, move_one_buffer<Kind::Broadcast>)
ENTRY(ncclSend, move_one_buffer<Kind::Send>)
ENTRY(ncclRecv, move_one_buffer<Kind::Receive>)
