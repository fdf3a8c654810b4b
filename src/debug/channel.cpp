// A message is its length, and then CBOR, which takes any bytes in a string.
#include "debug/channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <nlohmann/json.hpp>

#include "support/error.hpp"

namespace softwarp::debug {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Place, space, address)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Thread, block, index)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Breakpoint, id, function, file, line)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Watchpoint, id, place, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Orders, breakpoints, watchpoints, motion, thread, frame)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Event, kind, message, kernel, launch, grid, block_size, first, lanes, frame, ids,
                                   located, old_value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Frame, function, file, line, module, module_key, ptx_line, activation, inline_depth,
                                   is_library)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Register, name, type, bits)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Symbol, kind, name, place, bytes, type)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Group, first, lanes, state, frame)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, kind, orders, thread, activation, name, place, number)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reply, error, frames, registers, symbols, groups, bytes, text)

namespace {

template <typename Transfer>
bool transfer_all(size_t bytes, Transfer transfer) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t count = transfer(done);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

bool send_all(int socket, const void* data, size_t bytes) {
  return transfer_all(bytes, [&](size_t done) {
    return send(socket, static_cast<const char*>(data) + done, bytes - done, MSG_NOSIGNAL);
  });
}

bool receive_all(int socket, void* data, size_t bytes) {
  return transfer_all(bytes,
                      [&](size_t done) { return recv(socket, static_cast<char*>(data) + done, bytes - done, 0); });
}

}  // namespace

sockaddr_un socket_address(const std::string& path) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path)
    fail(Failure::Limit, "the path {} is too long for a socket; set TMPDIR to a shorter one", path);
  path.copy(address.sun_path, path.size());
  return address;
}

Channel::~Channel() { close(socket_); }

template <typename Message>
void Channel::send(const Message& message) const {
  const Bytes body = nlohmann::json::to_cbor(message);
  const uint64_t length = body.size();
  if (send_all(socket_, &length, sizeof length)) send_all(socket_, body.data(), length);
}

template <typename Message>
std::optional<Message> Channel::receive() const {
  uint64_t length = 0;
  if (!receive_all(socket_, &length, sizeof length)) return std::nullopt;
  Bytes body(length);
  if (!receive_all(socket_, body.data(), length)) return std::nullopt;
  return nlohmann::json::from_cbor(body).get<Message>();
}

template void Channel::send(const Event&) const;
template void Channel::send(const Request&) const;
template void Channel::send(const Reply&) const;
template std::optional<Event> Channel::receive() const;
template std::optional<Request> Channel::receive() const;
template std::optional<Reply> Channel::receive() const;

}  // namespace softwarp::debug
