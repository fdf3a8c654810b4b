#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "debug/channel.hpp"

namespace softwarp::debug {

// This process's end of the line to the debugger.
class Agent {
 public:
  // What it needs of the device.
  struct Host {
    void (*start_thread)(const char* name, std::function<void()> body);
    void (*end_launches)();
  };
  using Answer = std::function<Reply(const Request&)>;

  static bool is_wanted();
  // Connects at the first call. Null if the debugger cannot be reached, or has gone.
  static Agent* get(Host host);

  // Sends the event, and answers questions until it gets orders. Threads take turns at this.
  Orders converse(const Event& event, const Answer& answer);
  bool is_poked() const { return is_poked_.load(std::memory_order_relaxed); }

 private:
  explicit Agent(int socket) : channel_(socket) {}
  void listen(Host host);

  const Channel channel_;
  std::mutex turn_;
  std::mutex mutex_;
  std::condition_variable has_arrived_;
  std::deque<Request> requests_;
  std::atomic<bool> is_poked_ = false;
  std::atomic<bool> has_ended_ = false;
};

}  // namespace softwarp::debug
