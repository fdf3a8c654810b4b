// Gloo's TCP transport, with a connection between each two ranks.
#include <gloo/transport/context.h>
#include <gloo/transport/tcp/device.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <list>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "../transport.hpp"

namespace softwarp::nccl {
namespace {

using namespace std::chrono_literals;
using gloo::transport::UnboundBuffer;

constexpr std::chrono::milliseconds kTimeToConnect = 60s;
constexpr std::chrono::milliseconds kForever = 24h * 365;

// What a rank tells each other one at the rendezvous. Whoever then connects must know the password.
struct Invitation {
  using Password = std::array<char, 16>;

  Password password;
  uint32_t address_bytes;
  char address[256];
};

class Mesh final : public Transport {
 public:
  Mesh(int rank, int ranks, const std::string& host, const Rendezvous& rendezvous) {
    gloo::transport::tcp::attr place;
    place.hostname = host;
    context_ = gloo::transport::tcp::CreateDevice(place)->createContext(rank, ranks);
    context_->setTimeout(kTimeToConnect);
    std::vector<Invitation> own(ranks);
    for (const int peer : peers()) own[peer] = invite(peer);
    const std::vector<std::string> all =
        rendezvous({reinterpret_cast<const char*>(own.data()), ranks * sizeof(Invitation)});

    std::vector<Invitation> theirs(ranks);
    std::vector<Invitation::Password> heard(ranks);
    Messages sends;
    Messages receives;
    for (const int peer : peers()) {
      Invitation& invitation = theirs[peer];
      all[peer].copy(reinterpret_cast<char*>(&invitation), sizeof invitation, rank * sizeof invitation);
      context_->getPair(peer)->connect(
          {invitation.address,
           invitation.address + std::min<size_t>(invitation.address_bytes, sizeof invitation.address)});
      sends.push_back({peer, UINT64_MAX, &invitation.password, sizeof invitation.password});
      receives.push_back({peer, UINT64_MAX, &heard[peer], sizeof heard[peer]});
    }
    transfer(sends, receives, kTimeToConnect);
    for (const int peer : peers()) {
      if (heard[peer] != own[peer].password)
        throw std::runtime_error("a connection came from outside the communicator");
    }
  }

  void exchange(const Messages& sends, const Messages& receives) override { transfer(sends, receives, kForever); }

  void close() override {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(is_closed_, true)) return;
    for (const int peer : peers()) context_->getPair(peer)->close();
    for (const Buffers& buffers : pending_) {
      for (const auto& buffer : buffers) {
        buffer->abortWaitRecv();
        buffer->abortWaitSend();
      }
    }
  }

 private:
  using Buffers = std::vector<std::unique_ptr<UnboundBuffer>>;

  std::vector<int> peers() const {
    std::vector<int> others;
    for (int peer = 0; peer < context_->size; ++peer) {
      if (peer != context_->rank) others.push_back(peer);
    }
    return others;
  }

  Invitation invite(int peer) {
    Invitation invitation{};
    const std::vector<char> address = context_->createPair(peer)->address().bytes();
    if (address.size() > sizeof invitation.address ||
        getentropy(&invitation.password, sizeof invitation.password) != 0) {
      throw std::runtime_error("cannot make an invitation for a peer");
    }
    invitation.address_bytes = address.size();
    std::copy(address.begin(), address.end(), invitation.address);
    return invitation;
  }

  void transfer(const Messages& sends, const Messages& receives, std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    if (is_closed_) throw std::runtime_error("the communicator has been closed");
    const auto buffers = pending_.emplace(pending_.end());
    std::exception_ptr error;
    try {
      const auto buffer_for = [&](const Message& message) -> UnboundBuffer& {
        return *buffers->emplace_back(context_->createUnboundBuffer(const_cast<void*>(message.data), message.bytes));
      };
      for (const Message& message : receives) buffer_for(message).recv(message.peer, message.tag);
      for (const Message& message : sends) buffer_for(message).send(message.peer, message.tag);
      lock.unlock();
      for (size_t i = 0; i < buffers->size(); ++i) {
        UnboundBuffer& buffer = *(*buffers)[i];
        const bool is_done = i < receives.size() ? buffer.waitRecv(patience) : buffer.waitSend(patience);
        if (!is_done) throw std::runtime_error("the communicator has been closed");
      }
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    if (lock) lock.unlock();
    // Gloo must not go on with the buffers that are left.
    if (error && buffers->size() > 1) close();
    lock.lock();
    const Buffers finished = std::move(*buffers);
    pending_.erase(buffers);
    lock.unlock();
    if (error) std::rethrow_exception(error);
  }

  std::shared_ptr<gloo::transport::Context> context_;
  std::mutex mutex_;
  std::list<Buffers> pending_;
  bool is_closed_ = false;
};

}  // namespace

Transport* softwarp_connect_mesh(int rank, int ranks, const std::string& host, const Rendezvous& rendezvous) {
  return new Mesh(rank, ranks, host, rendezvous);
}

}  // namespace softwarp::nccl
