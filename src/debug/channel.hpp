#pragma once

#include <sys/un.h>

#include <optional>
#include <string>

#include "debug/protocol.hpp"

namespace softwarp::debug {

// Throws if the path is too long for one.
sockaddr_un socket_address(const std::string& path);

// Carries Events, Requests and Replies over a connected socket, which it owns. It reads nothing ahead, so the socket
// may be polled.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}
  ~Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  int socket() const { return socket_; }

  // If the other side has gone, the next receive() says so.
  template <typename Message>
  void send(const Message& message) const;
  template <typename Message>
  std::optional<Message> receive() const;

 private:
  int socket_;
};

}  // namespace softwarp::debug
