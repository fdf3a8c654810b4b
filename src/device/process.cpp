#include "device/process.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "device/check_table.hpp"
#include "device/checking.hpp"
#include "device/context.hpp"
#include "device/engine/compile_queue.hpp"
#include "device/ordering.hpp"
#include "device/properties.hpp"

namespace softwarp::device {
namespace {

enum class State { Fresh, Initialized, Forked };

std::atomic<State> state = State::Fresh;
std::atomic<bool> exiting = false;

// Not an object with a destructor, which for the main thread would run before the exit handlers that still call us.
thread_local HostThread* current_thread = nullptr;

pthread_key_t make_thread_key() {
  pthread_key_t key{};
  pthread_key_create(&key, [](void* thread) {
    current_thread = nullptr;
    delete static_cast<HostThread*>(thread);
  });
  return key;
}

}  // namespace

void initialize() {
  if (is_forked_child()) refuse(CUDA_ERROR_NOT_INITIALIZED, "CUDA was initialized before this process was forked");
  if (is_initialized()) return;
  checking::read_options();
  const std::lock_guard lock(device_lock());
  require(device_count() > 0, CUDA_ERROR_NO_DEVICE);
  if (state.exchange(State::Initialized) == State::Fresh) {
    pthread_atfork(nullptr, nullptr, [] { state = State::Forked; });
  }
}

bool is_initialized() { return state == State::Initialized; }
bool is_forked_child() { return state == State::Forked; }
bool is_exiting() { return exiting; }

void finish_at_exit() {
  using namespace std::chrono_literals;
  if (!is_initialized()) return;
  exiting = true;
  // Polls, since neither the lock's holder nor a kernel is sure to finish.
  const auto deadline = std::chrono::steady_clock::now() + 500ms;
  for (bool is_idle = false; !is_idle && std::chrono::steady_clock::now() < deadline;) {
    if (const std::unique_lock lock(device_lock(), std::try_to_lock); lock) {
      is_idle = true;
      for (const auto& context : Context::all()) {
        is_idle &= ordering::have_happened(context->unfinished_work());
        context->services()->flush_output();
      }
    }
    if (!is_idle) std::this_thread::sleep_for(1ms);
  }
  checking::report_leaks(nullptr);
  report_unchecked_errors();
  finish_compiling();
}

HostThread& this_thread() {
  if (!current_thread) {
    static const pthread_key_t key = make_thread_key();
    current_thread = new HostThread;
    pthread_setspecific(key, current_thread);
  }
  return *current_thread;
}

}  // namespace softwarp::device
