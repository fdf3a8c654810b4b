#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <stdexcept>
#include <tuple>

#include "transport.hpp"

namespace softwarp::nccl {
namespace {

struct Mailbox {
  std::mutex mutex;
  std::condition_variable changed;
  std::multimap<std::tuple<int, int, uint64_t>, std::string> letters;  // by sender, receiver and tag
  std::set<int> gone;
};

class LocalTransport final : public Transport {
 public:
  LocalTransport(std::shared_ptr<Mailbox> box, int rank) : box_(std::move(box)), rank_(rank) {}
  ~LocalTransport() override { close(); }

  void exchange(const Messages& sends, const Messages& receives) override {
    for (const Message& message : sends) {
      std::string copy(static_cast<const char*>(message.data), message.bytes);
      const std::scoped_lock lock(box_->mutex);
      box_->letters.emplace(std::tuple(rank_, message.peer, message.tag), std::move(copy));
      box_->changed.notify_all();
    }
    for (const Message& message : receives)
      take(message).copy(static_cast<char*>(const_cast<void*>(message.data)), message.bytes);
  }

  void close() override {
    const std::scoped_lock lock(box_->mutex);
    box_->gone.insert(rank_);
    box_->changed.notify_all();
  }

 private:
  std::string take(const Message& message) {
    const std::tuple key(message.peer, rank_, message.tag);
    std::unique_lock lock(box_->mutex);
    while (!box_->letters.contains(key)) {
      if (box_->gone.contains(rank_) || box_->gone.contains(message.peer))
        throw std::runtime_error("a rank has closed the communicator");
      box_->changed.wait(lock);
    }
    return std::move(box_->letters.extract(box_->letters.lower_bound(key)).mapped());
  }

  std::shared_ptr<Mailbox> box_;
  int rank_;
};

}  // namespace

std::vector<std::shared_ptr<Transport>> make_local_transports(int ranks) {
  const auto box = std::make_shared<Mailbox>();
  std::vector<std::shared_ptr<Transport>> transports;
  for (int rank = 0; rank < ranks; ++rank) transports.push_back(std::make_shared<LocalTransport>(box, rank));
  return transports;
}

}  // namespace softwarp::nccl
