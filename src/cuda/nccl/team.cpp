// Each operation is a few steps of messages between pairs of ranks.
#include "team.hpp"

#include <algorithm>
#include <random>

#include "support/error.hpp"

namespace softwarp::nccl {
namespace {

// What the ranks of an operation must agree on. On a GPU, a difference hangs or corrupts memory.
struct Signature {
  uint64_t bytes;
  Kind kind;
  int32_t root;
  int32_t type;
  int32_t reduction;

  explicit Signature(const Operation& operation)
      : bytes(operation.bytes()),
        kind(operation.is_collective() ? operation.kind : Kind::Send),
        root(operation.is_collective() ? operation.peer : 0),
        type(operation.kind <= Kind::Reduce ? operation.type : 0),
        reduction(operation.reduction) {}
  bool operator==(const Signature&) const = default;
};

enum Round : uint8_t { kAnnounce, kFirst, kSecond, kAcknowledge };

struct Part {
  const char* data;
  size_t bytes;
};

}  // namespace

size_t Operation::bytes() const { return count * bytes_of(type); }

class Team::Conversation {
 public:
  Conversation(Team& team, const Operation& operation)
      : team_(team),
        call_(operation),
        from_(static_cast<const char*>(operation.from)),
        to_(static_cast<char*>(operation.to)),
        bytes_(operation.bytes()) {}

  void run() {
    if (!call_.is_collective()) return transfer();
    const Signature own(call_);
    std::vector<Signature> all(team_.ranks(), own);
    exchange(kAnnounce, whole(&own, sizeof own), blocks(all.data(), sizeof own));
    for (int peer = 0; peer < team_.ranks(); ++peer) require_agreement(own, all[peer], peer);
    collect();
    std::string words(team_.ranks(), 0);
    acknowledge(whole("", 1), blocks(words.data(), 1));
  }

 private:
  // What goes to or comes from each rank.
  using Parts = std::function<Part(int peer)>;

  static Parts whole(const void* data, size_t bytes) {
    return [=](int) { return Part{static_cast<const char*>(data), bytes}; };
  }
  static Parts blocks(const void* data, size_t bytes) {
    return [=](int peer) { return Part{static_cast<const char*>(data) + peer * bytes, bytes}; };
  }
  static Parts only(int wanted, const void* data, size_t bytes) {
    return [=](int peer) { return Part{static_cast<const char*>(data), peer == wanted ? bytes : 0}; };
  }

  uint64_t tag(Round round) const {
    const bool is_upward = (call_.kind == Kind::Send) == (team_.rank_ < call_.peer) || call_.peer == team_.rank_;
    const uint32_t channel = call_.is_collective() ? 0 : 1 + is_upward;
    return uint64_t{team_.context_} << 32 | call_.sequence << 4 | channel << 2 | round;
  }

  void exchange(Round round, const Parts& outgoing, const Parts& incoming) const {
    Messages sends, receives, own_send, own_receive;
    for (int peer = 0; peer < team_.ranks(); ++peer) {
      const bool is_self = peer == team_.rank_;
      const auto add = [&](Messages& messages, const Parts& parts) {
        const Part part = parts(peer);
        if (part.bytes > 0) messages.push_back({is_self ? 0 : team_.members_[peer], tag(round), part.data, part.bytes});
      };
      add(is_self ? own_send : sends, outgoing);
      add(is_self ? own_receive : receives, incoming);
    }
    // In place, the rank's own part is copied out first and in last.
    team_.to_self_->exchange(own_send, {});
    team_.transport_->exchange(sends, receives);
    team_.to_self_->exchange({}, own_receive);
  }

  // A rank that closes its connections loses what is still on its way, so it waits to hear that all has arrived. The
  // peer may close as soon as it has said so.
  void acknowledge(const Parts& outgoing, const Parts& incoming) const {
    try {
      exchange(kAcknowledge, outgoing, incoming);
    } catch (const std::exception&) {
      return;
    }
  }

  static void require_agreement(const Signature& own, const Signature& other, int peer) {
    if (own == other) return;
    const char* what = "the type, the reduction or the root";
    if (own.bytes != other.bytes) what = "the size";
    if (own.kind != other.kind) what = "the operation";
    refuse(ncclInvalidUsage, fmt::format("the matching call of rank {} differs in {} ({} bytes there, {} here)", peer,
                                         what, other.bytes, own.bytes));
  }

  void transfer() const {
    const bool is_sender = call_.kind == Kind::Send;
    const int peer = call_.peer;
    const Signature own(call_);
    Signature other = own;
    exchange(kAnnounce, only(peer, &own, is_sender ? sizeof own : 0), only(peer, &other, is_sender ? 0 : sizeof own));
    exchange(kFirst, only(peer, &own, is_sender ? 0 : sizeof own), only(peer, &other, is_sender ? sizeof own : 0));
    require_agreement(own, other, peer);
    exchange(kSecond, only(peer, from_, is_sender ? bytes_ : 0), only(peer, to_, is_sender ? 0 : bytes_));
    char word = 0;
    acknowledge(only(peer, "", is_sender ? 0 : 1), only(peer, &word, is_sender ? 1 : 0));
  }

  // The rank's terms of a reduction, in `storage` if they have a factor.
  const char* terms(size_t count, std::vector<char>& storage) const {
    if (!call_.factor) return from_;
    const cudaDataType type = data_type_of(call_.type);
    std::vector<double> values(count);
    widen(type, from_, count, values.data());
    for (double& value : values) value *= call_.factor->get();
    storage.resize(count * bytes_of(call_.type));
    narrow(type, values.data(), count, storage.data());
    return storage.data();
  }

  // Sends these parts, and reduces `count` elements from each rank.
  void reduce_parts(const Parts& outgoing, size_t count, const char* result) const {
    const size_t bytes = count * bytes_of(call_.type);
    std::vector<char> received(team_.ranks() * bytes);
    exchange(kFirst, outgoing, blocks(received.data(), bytes));
    reduce(call_.type, call_.reduction, received.data(), team_.ranks(), count, const_cast<char*>(result));
  }

  // Each rank reduces a share, so all get the same bits.
  void all_reduce(const char* own_terms) const {
    const size_t element = bytes_of(call_.type);
    const auto shares = [&](const char* data) -> Parts {
      return [=, count = call_.count, ranks = team_.ranks()](int peer) {
        const size_t first = count * peer / ranks;
        return Part{data + first * element, (count * (peer + 1) / ranks - first) * element};
      };
    };
    const Part own = shares(to_)(team_.rank_);
    reduce_parts(shares(own_terms), own.bytes / element, own.data);
    const Parts all = shares(to_);
    const auto but_own = [&](const Parts& parts) -> Parts {
      return [=, rank = team_.rank_](int peer) { return peer == rank ? Part{} : parts(peer); };
    };
    exchange(kSecond, but_own(whole(own.data, own.bytes)), but_own(all));
  }

  void collect() const {
    const int root = call_.peer;
    const size_t at_root = team_.rank_ == root ? bytes_ : 0;
    std::vector<char> scaled;
    switch (call_.kind) {
      case Kind::AllReduce: return all_reduce(terms(call_.count, scaled));
      case Kind::ReduceScatter:
        return reduce_parts(blocks(terms(call_.count * team_.ranks(), scaled), bytes_), call_.count, to_);
      case Kind::Reduce:
        return reduce_parts(only(root, terms(call_.count, scaled), bytes_), at_root > 0 ? call_.count : 0, to_);
      case Kind::AllGather: return exchange(kFirst, whole(from_, bytes_), blocks(to_, bytes_));
      case Kind::Gather: return exchange(kFirst, only(root, from_, bytes_), blocks(to_, at_root));
      case Kind::Broadcast: return exchange(kFirst, whole(from_, at_root), only(root, to_, bytes_));
      case Kind::Scatter: return exchange(kFirst, blocks(from_, at_root), only(root, to_, bytes_));
      default: return exchange(kFirst, blocks(from_, bytes_), blocks(to_, bytes_));
    }
  }

  Team& team_;
  const Operation& call_;
  const char* from_;
  char* to_;
  size_t bytes_;
};

Team::Team(std::shared_ptr<Transport> transport, std::vector<int> members, int rank, uint32_t context)
    : transport_(std::move(transport)),
      members_(std::move(members)),
      rank_(rank),
      context_(context),
      sends_(ranks()),
      receives_(ranks()) {}

void Team::number(Operation& operation) {
  if (operation.is_collective()) {
    operation.sequence = collectives_++;
  } else {
    operation.sequence = (operation.kind == Kind::Send ? sends_ : receives_)[operation.peer]++;
  }
}

void Team::perform(const Operation& operation) noexcept {
  const std::shared_ptr<void> running = activity_;
  const auto give_up = [&](int result, std::string_view reason) {
    ncclResult_t none = ncclSuccess;
    if (error_.compare_exchange_strong(none, ncclResult_t(result)))
      report(fmt::format("{} on rank {}: {}", operation.routine, rank_, reason));
    transport_->close();
    to_self_->close();
  };
  try {
    if (error_ == ncclSuccess) Conversation(*this, operation).run();
  } catch (const Refusal& refusal) {
    give_up(refusal.status, refusal.reason);
  } catch (const std::exception& error) {
    give_up(ncclRemoteError, fmt::format("another rank has failed or ended: {}", error.what()));
  }
}

std::shared_ptr<Team> Team::split(int color, int key) {
  struct Wish {
    int color, key, rank;
    uint32_t context;
  };
  const Wish own{color, key, rank_, std::random_device()()};
  std::vector<Wish> wishes(ranks());
  Operation gathering{Kind::AllGather, &own, wishes.data(), sizeof own, ncclInt8};
  gathering.routine = "ncclCommSplit";
  number(gathering);
  perform(gathering);
  if (error_ != ncclSuccess) refuse(error_);
  if (color == NCCL_SPLIT_NOCOLOR) return nullptr;
  std::erase_if(wishes, [&](const Wish& wish) { return wish.color != color; });
  std::stable_sort(wishes.begin(), wishes.end(), [](const Wish& a, const Wish& b) { return a.key < b.key; });
  std::vector<int> members;
  int rank = 0;
  for (const Wish& wish : wishes) {
    if (wish.rank == rank_) rank = members.size();
    members.push_back(members_[wish.rank]);
  }
  return std::make_shared<Team>(transport_, std::move(members), rank, wishes[0].context);
}

// An idle team leaves the transport to those that share it.
void Team::abort() {
  error_ = ncclInvalidUsage;
  to_self_->close();
  if (is_busy() || transport_.use_count() == 1) transport_->close();
}

}  // namespace softwarp::nccl
