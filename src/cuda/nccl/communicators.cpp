// Making and ending communicators.
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "communicator.hpp"
#include "rendezvous.hpp"

using namespace softwarp::nccl;

const Statuses softwarp::shim::kStatuses = {ncclUnhandledCudaError, ncclInvalidArgument, ncclInvalidUsage,
                                            ncclUnhandledCudaError, ncclSystemError,     ncclInternalError};

Team& ncclComm::healthy_team() const {
  if (!team) refuse(ncclInvalidArgument, "the communicator is not ready");
  if (team->error() != ncclSuccess) refuse(team->error());
  return *team;
}

namespace {

std::unique_ptr<ncclComm> new_communicator(std::shared_ptr<Team> team = nullptr) {
  auto communicator = std::make_unique<ncclComm>();
  check(cuCtxGetDevice(&communicator->device));
  communicator->team = std::move(team);
  return communicator;
}

std::shared_ptr<Team> whole_team(std::shared_ptr<Transport> transport, int rank, int ranks) {
  std::vector<int> members(ranks);
  std::iota(members.begin(), members.end(), 0);
  return std::make_shared<Team>(std::move(transport), std::move(members), rank);
}

void get_unique_id(ncclUniqueId* id) {
  require_on_host(id, "uniqueId");
  *id = open_rendezvous();
}

// Nothing in a configuration matters here: a call that need not block may do so all the same.
void init_rank(ncclComm_t* result, int ranks, const ncclUniqueId& id, int rank, const ncclConfig_t* = nullptr) {
  require(ranks >= 1 && rank >= 0 && rank < ranks, "rank or nranks");
  require_on_host(result, "comm");
  ncclComm* communicator = *result = new_communicator().release();
  when_group_ends([=] { communicator->team = whole_team(connect_ranks(id, rank, ranks), rank, ranks); });
}

// The first id is enough. The others' meetings are never held.
void init_rank_scalable(ncclComm_t* result, int ranks, int rank, int id_count, const ncclUniqueId* ids,
                        const ncclConfig_t*) {
  require(id_count >= 1, "nId");
  init_rank(result, ranks, on_host(ids, "commIds"), rank);
}

void init_all(ncclComm_t* results, int count, const int* given) {
  require(count >= 0, "ndev");
  require_on_host(results, "comm");
  int present = 0;
  check(cuInit(0));
  check(cuDeviceGetCount(&present));
  std::vector<int> devices;
  for (int rank = 0; rank < count; ++rank) {
    const int device = given != nullptr ? given[rank] : rank;
    require(device >= 0 && device < present, "a device's number (--devices gives more)",
            given ? ncclInvalidArgument : ncclUnhandledCudaError);
    if (std::count(devices.begin(), devices.end(), device) > 0)
      refuse(ncclInvalidUsage, "two ranks have the same device");
    devices.push_back(device);
  }
  const std::vector<std::shared_ptr<Transport>> transports = make_local_transports(count);
  for (int rank = 0; rank < count; ++rank) {
    CUcontext context = nullptr;
    check(cuDevicePrimaryCtxRetain(&context, devices[rank]));
    const ContextScope scope(context);
    results[rank] = new_communicator(whole_team(transports[rank], rank, count)).release();
  }
}

void split(const ncclComm& parent, int color, int key, ncclComm_t* result, const ncclConfig_t*) {
  require(color >= 0 || color == NCCL_SPLIT_NOCOLOR, "color");
  parent.healthy_team();
  on_host(result, "newcomm") = nullptr;
  const ContextScope scope(parent.context);
  if (color != NCCL_SPLIT_NOCOLOR) *result = new_communicator().release();
  when_group_ends([=, team = parent.team, child = *result] {
    const std::shared_ptr<Team> made = team->split(color, key);
    if (child != nullptr) child->team = made;
  });
}

void finalize(const ncclComm& communicator) {
  while (communicator.team && communicator.team->is_busy()) usleep(100);
}

void destroy_communicator(const ncclComm& communicator) {
  finalize(communicator);
  destroy(communicator);
}

void abort_communicator(const ncclComm& communicator) {
  if (communicator.team) communicator.team->abort();
  destroy(communicator);
}

const Team& team_of(const ncclComm& communicator) {
  return communicator.team ? *communicator.team : communicator.healthy_team();
}
void get_count(const ncclComm& communicator, int* count) { on_host(count) = team_of(communicator).ranks(); }
void get_rank(const ncclComm& communicator, int* rank) { on_host(rank) = team_of(communicator).rank(); }
void get_error(const ncclComm& communicator, ncclResult_t* error) {
  on_host(error) = communicator.team ? communicator.team->error() : ncclInProgress;
}
void get_version(int* version) { on_host(version) = NCCL_VERSION_CODE; }

void create_factor(ncclRedOp_t* reduction, const void* scalar, ncclDataType_t type, ncclScalarResidence_t residence,
                   ncclComm& communicator) {
  data_type_of(type);
  require(scalar != nullptr, "scalar");
  ncclComm::Factor factor{type, residence == ncclScalarDevice ? scalar : nullptr};
  if (factor.on_device == nullptr)
    std::memcpy(&factor.bits, &on_host(static_cast<const char*>(scalar), "scalar"), bytes_of(type));
  const int number = communicator.factors.empty() ? ncclNumOps : communicator.factors.rbegin()->first + 1;
  on_host(reduction) = ncclRedOp_t(number);
  communicator.factors[number] = factor;
}

void destroy_factor(ncclRedOp_t reduction, ncclComm& communicator) {
  require(communicator.factors.erase(reduction) == 1, "op");
}

void allocate(void** result, size_t bytes) {
  CUdeviceptr address = 0;
  initialize_context();
  if (bytes > 0) check(cuMemAlloc(&address, bytes));
  on_host(result) = reinterpret_cast<void*>(address);
}

void release(void* pointer) {
  if (pointer != nullptr) check(cuMemFree(reinterpret_cast<CUdeviceptr>(pointer)));
}

// Registering a buffer only lets a GPU spare a copy.
template <typename Registration>
void register_buffer(const ncclComm&, void* buffer, size_t, Registration* result, int = 0) {
  on_host(result) = static_cast<Registration>(buffer);
}
void deregister_buffer(const ncclComm&, void*) {}

}  // namespace

// Programs compare the starts of these texts, so they are NCCL's own.
const char* ncclGetErrorString(ncclResult_t result) {
  switch (result) {
    case ncclSuccess: return "no error";
    case ncclUnhandledCudaError: return "unhandled cuda error";
    case ncclSystemError: return "unhandled system error";
    case ncclInternalError: return "internal error";
    case ncclInvalidArgument: return "invalid argument";
    case ncclInvalidUsage: return "invalid usage";
    case ncclRemoteError: return "remote process exited or there was a network error";
    case ncclInProgress: return "NCCL operation in progress";
    default: return "unknown result code";
  }
}

const char* ncclGetLastError(ncclComm_t) { return "Softwarp writes the reasons for errors to standard error"; }

// For the calls that take null for no communicator.
#define NULLABLE_ENTRY(name, function)            \
  ncclResult_t name(ncclComm_t argument0) {       \
    if (argument0 == nullptr) return ncclSuccess; \
    ENTRY_BODY(name, ncclResult_t, function)      \
  }

ENTRY(ncclGetVersion, get_version)
ENTRY(ncclGetUniqueId, get_unique_id)
ENTRY(ncclCommInitRank, init_rank)
ENTRY(ncclCommInitRankConfig, init_rank)
ENTRY(ncclCommInitRankScalable, init_rank_scalable)
ENTRY(ncclCommInitAll, init_all)
ENTRY(ncclCommSplit, split)
NULLABLE_ENTRY(ncclCommFinalize, finalize)
NULLABLE_ENTRY(ncclCommDestroy, destroy_communicator)
NULLABLE_ENTRY(ncclCommAbort, abort_communicator)
ENTRY(ncclCommCount, get_count)
ENTRY(ncclCommUserRank, get_rank)
ENTRY(ncclCommCuDevice, get_field<&ncclComm::device>)
ENTRY(ncclCommGetAsyncError, get_error)
ENTRY(ncclRedOpCreatePreMulSum, create_factor)
ENTRY(ncclRedOpDestroy, destroy_factor)
ENTRY(ncclMemAlloc, allocate)
ENTRY(ncclMemFree, release)
ENTRY(ncclCommRegister, register_buffer)
ENTRY(ncclCommDeregister, deregister_buffer)
ENTRY(ncclCommWindowRegister, register_buffer)
ENTRY(ncclCommWindowDeregister, deregister_buffer)
