#include "rendezvous.hpp"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <list>
#include <map>
#include <sstream>
#include <thread>
#include <utility>

#include "shim/entry.hpp"
#include "support/error.hpp"

namespace softwarp::nccl {
namespace {

using shim::refuse;
using Secret = std::array<char, 32>;

constexpr size_t kMostBytes = 1 << 20;  // of one rank's text
constexpr size_t kMostStrangers = 256;

struct Id {
  sockaddr_in address;
  Secret secret;
};
static_assert(sizeof(Id) <= sizeof(ncclUniqueId));

// A rank sends this and then its text. It gets all the texts, which are of one length.
struct Greeting {
  Secret secret;
  uint32_t rank;
  uint32_t ranks;
  uint32_t bytes;
};

void require_system(bool succeeded, const char* action) {
  if (!succeeded) refuse(ncclSystemError, fmt::format("cannot {}: {}", action, std::strerror(errno)));
}

class Socket {
 public:
  explicit Socket(int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  ~Socket() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  operator int() const { return descriptor_; }

  bool write(std::string_view text) const {
    while (!text.empty()) {
      const ssize_t sent = send(descriptor_, text.data(), text.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) return false;
      text.remove_prefix(std::max<ssize_t>(sent, 0));
    }
    return true;
  }

  // False at the end.
  bool read_more(std::string& text) const {
    char buffer[4096];
    const ssize_t received = recv(descriptor_, buffer, sizeof buffer, 0);
    text.append(buffer, std::max<ssize_t>(received, 0));
    return received > 0 || (received < 0 && errno == EINTR);
  }

 private:
  int descriptor_;
};

// NCCL_SOCKET_IFNAME lists the starts of names. A `^` in front excludes them, and then a `=` makes them whole names.
bool is_wanted(std::string_view name, std::string list) {
  const bool excludes = list.starts_with('^');
  list.erase(0, excludes);
  const bool is_exact = list.starts_with('=');
  std::istringstream items(list.substr(is_exact));
  for (std::string item; std::getline(items, item, ',');) {
    if (is_exact ? name == item : name.starts_with(item)) return !excludes;
  }
  return excludes;
}

in_addr own_address() {
  const char* wanted = std::getenv("NCCL_SOCKET_IFNAME");
  if (wanted == nullptr || *wanted == '\0') return {htonl(INADDR_LOOPBACK)};
  ifaddrs* first = nullptr;
  require_system(getifaddrs(&first) == 0, "list the network's interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    const bool is_usable =
        each->ifa_addr != nullptr && each->ifa_addr->sa_family == AF_INET && (each->ifa_flags & IFF_UP);
    if (is_usable && is_wanted(each->ifa_name, wanted))
      return reinterpret_cast<const sockaddr_in*>(each->ifa_addr)->sin_addr;
  }
  refuse(ncclInvalidUsage,
         fmt::format("NCCL_SOCKET_IFNAME is '{}', which names no interface with an IPv4 address", wanted));
}

std::string text_of(in_addr address) {
  char text[INET_ADDRSTRLEN];
  return inet_ntop(AF_INET, &address, text, sizeof text);
}

// It ends when all the ranks have come, or when one of them leaves or contradicts another.
class Meeting {
 public:
  Meeting(Socket listener, const Secret& secret) : listener_(std::move(listener)), secret_(secret) {}

  void serve() {
    while (!is_spoilt_ && (texts_.empty() || texts_.size() < first_.ranks)) wait_for_news();
    std::string all;
    for (const auto& [rank, text] : texts_) all += text;
    for (const Visitor& visitor : visitors_) {
      if (visitor.is_member && !is_spoilt_) visitor.socket.write(all);
    }
  }

 private:
  struct Visitor {
    Socket socket;
    std::string heard;
    bool is_member = false;
  };

  void wait_for_news() {
    std::vector<pollfd> watched = {{listener_, POLLIN}};
    for (const Visitor& visitor : visitors_) watched.push_back({visitor.socket, POLLIN});
    if (poll(watched.data(), watched.size(), -1) < 0) return;
    size_t index = 0;
    visitors_.remove_if([&](Visitor& visitor) { return watched[++index].revents != 0 && !listen_to(visitor); });
    if (watched[0].revents == 0) return;
    if (visitors_.size() > texts_.size() + kMostStrangers) {
      visitors_.erase(
          std::find_if(visitors_.begin(), visitors_.end(), [](const Visitor& visitor) { return !visitor.is_member; }));
    }
    if (Socket accepted(accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)); accepted >= 0)
      visitors_.push_back({std::move(accepted)});
  }

  // Returns whether the visitor may stay.
  bool listen_to(Visitor& visitor) {
    if (!visitor.socket.read_more(visitor.heard) || visitor.is_member) {
      is_spoilt_ |= visitor.is_member;
      return false;
    }
    Greeting greeting{};
    if (visitor.heard.copy(reinterpret_cast<char*>(&greeting), sizeof greeting) < sizeof greeting) return true;
    char difference = 0;  // found in the same time wherever it is
    for (size_t i = 0; i < secret_.size(); ++i) difference |= secret_[i] ^ greeting.secret[i];
    if (difference != 0 || greeting.bytes > kMostBytes) return false;
    if (visitor.heard.size() < sizeof greeting + greeting.bytes) return true;
    if (texts_.empty()) first_ = greeting;
    visitor.is_member = true;
    const bool is_new = texts_.emplace(greeting.rank, visitor.heard.substr(sizeof greeting, greeting.bytes)).second;
    is_spoilt_ |= !is_new || greeting.ranks != first_.ranks || greeting.bytes != first_.bytes;
    return true;
  }

  Socket listener_;
  Secret secret_;
  std::list<Visitor> visitors_;
  std::map<uint32_t, std::string> texts_;
  Greeting first_{};
  bool is_spoilt_ = false;
};

std::vector<std::string> meet(const Id& id, uint32_t rank, uint32_t ranks, const std::string& own) {
  const Socket socket;
  if (connect(socket, reinterpret_cast<const sockaddr*>(&id.address), sizeof id.address) != 0) {
    refuse(ncclRemoteError,
           fmt::format(
               "cannot reach the process that made the id, at {}: {}. Between machines, each needs NCCL_SOCKET_IFNAME",
               text_of(id.address.sin_addr), std::strerror(errno)));
  }
  const Greeting greeting{id.secret, rank, ranks, uint32_t(own.size())};
  std::string all;
  bool is_open = socket.write(std::string(reinterpret_cast<const char*>(&greeting), sizeof greeting) + own);
  while (is_open && all.size() < ranks * own.size()) is_open = socket.read_more(all);
  if (!is_open) refuse(ncclRemoteError, "the id is wrong, a rank has left, or the ranks disagree on their numbers");
  std::vector<std::string> texts;
  for (size_t i = 0; i < ranks; ++i) texts.push_back(all.substr(i * own.size(), own.size()));
  return texts;
}

decltype(&softwarp_connect_mesh) load_gloo() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&load_gloo), &self);
  const auto path = std::filesystem::path(self.dli_fname).replace_filename("libsoftwarp_gloo.so");
  // A program that links libtorch has its Gloo in the global scope. Sanitizers refuse this flag, so it is for no other.
  const bool has_other = dlsym(dlopen(nullptr, RTLD_NOW), "_ZTIN4gloo9transport7ContextE") != nullptr;
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | (has_other ? RTLD_DEEPBIND : 0));
  if (library == nullptr)
    refuse(ncclSystemError,
           fmt::format("between processes, Softwarp needs Gloo (libgloo0 on Debian and Ubuntu): {}", dlerror()));
  return reinterpret_cast<decltype(&softwarp_connect_mesh)>(dlsym(library, "softwarp_connect_mesh"));
}

}  // namespace

ncclUniqueId open_rendezvous() {
  Id id{{.sin_family = AF_INET, .sin_addr = own_address()}};
  require_system(getentropy(id.secret.data(), id.secret.size()) == 0, "make a secret");
  Socket listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  auto* address = reinterpret_cast<sockaddr*>(&id.address);
  socklen_t length = sizeof id.address;
  require_system(bind(listener, address, length) == 0 && listen(listener, SOMAXCONN) == 0 &&
                     getsockname(listener, address, &length) == 0,
                 "listen for the other ranks");
  std::thread(&Meeting::serve, Meeting(std::move(listener), id.secret)).detach();
  ncclUniqueId result{};
  std::memcpy(&result, &id, sizeof id);
  return result;
}

std::shared_ptr<Transport> connect_ranks(const ncclUniqueId& given, int rank, int ranks) {
  Id id;
  std::memcpy(&id, &given, sizeof id);
  shim::require(id.address.sin_family == AF_INET, "commId");
  const Rendezvous rendezvous = [&](const std::string& own) { return meet(id, rank, ranks, own); };
  if (ranks == 1) {
    rendezvous("alone");
    return make_local_transports(1)[0];
  }
  static const auto connect_mesh = load_gloo();
  try {
    return std::shared_ptr<Transport>(connect_mesh(rank, ranks, text_of(own_address()), rendezvous));
  } catch (const std::exception& error) {
    refuse(ncclSystemError, fmt::format("cannot connect the ranks: {}", error.what()));
  }
}

}  // namespace softwarp::nccl
