#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace softwarp::nccl {

struct Message {
  int peer;
  uint64_t tag;
  const void* data;
  size_t bytes;
};

using Messages = std::vector<Message>;

// One rank's connections to the others. Several threads may use it at once.
class Transport {
 public:
  virtual ~Transport() = default;
  // Waits until all are done. Throws if a peer has gone, or this has been closed.
  virtual void exchange(const Messages& sends, const Messages& receives) = 0;
  // Fails every exchange, here and in the peers that wait for this rank.
  virtual void close() = 0;
};

// For the ranks of one process.
std::vector<std::shared_ptr<Transport>> make_local_transports(int ranks);

// Gives every rank's text to all of them.
using Rendezvous = std::function<std::vector<std::string>(const std::string& own)>;

// Between processes. It is in libsoftwarp_gloo.so, and listens on the address `host` until its peers have connected.
extern "C" [[gnu::visibility("default")]] Transport* softwarp_connect_mesh(int rank, int ranks, const std::string& host,
                                                                           const Rendezvous& rendezvous);

}  // namespace softwarp::nccl
