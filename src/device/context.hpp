#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "device/objects.hpp"
#include "device/services.hpp"
#include "device/work/queue.hpp"

namespace softwarp::device {

class Stream;

class Context final : public Named<Context, CUcontext, CUDA_ERROR_INVALID_CONTEXT> {
 public:
  // Use open().
  Context(CUcontext handle, CUdevice device, unsigned flags);
  static std::shared_ptr<Context> open(CUdevice device, unsigned flags, Key key = new_key());
  // Waits for its work, and ends all that it owns.
  void close();

  // The top of this thread's stack.
  static std::shared_ptr<Context> current();
  static std::shared_ptr<Context> current_even_if_failed();
  static const std::vector<std::shared_ptr<Context>>& all();

  CUdevice device() const { return device_; }
  uint64_t id() const { return id_; }
  const std::shared_ptr<ContextServices>& services() const { return services_; }
  const std::shared_ptr<Stream>& legacy_stream() const { return legacy_stream_; }

  void set_flags(unsigned flags);
  unsigned flags() const { return flags_; }
  uint64_t limit(CUlimit limit) const;
  void set_limit(CUlimit limit, uint64_t value);
  uint32_t stack_bytes() const { return limits_[CU_LIMIT_STACK_SIZE]; }
  void enable_peer(const Context& peer);
  void disable_peer(const Context& peer);

  // A kernel's fault is sticky from the first call that waits or asks, and no sooner, so that which call returns it
  // does not depend on timing. Under --strict it is sticky as soon as it has happened, as on a GPU.
  void check_health() const;
  // Flushes what kernels have printed, and learns of their faults.
  void catch_up();
  // Waits, and catches up.
  void wait(const std::vector<Point>& points);
  void synchronize();
  // Waits until it has no work, and says nothing of faults.
  void drain();
  // Waits for every context's work, which may be using something that is about to go.
  static void drain_all();

  // Points that all its streams' later work waits for.
  void add_gate(Point point) { gates_.push_back(std::move(point)); }
  const std::vector<Point>& gates();

  void note_work(const std::shared_ptr<Queue>& queue, bool is_blocking);
  std::vector<Point> unfinished_work(bool blocking_only = false);
  static std::vector<Point> all_unfinished_work();

  // It means nothing here, but clients read it back.
  CUfunc_cache cache_config = CU_FUNC_CACHE_PREFER_NONE;
  // cuCtxAttach's count.
  unsigned attachments = 1;

 private:
  void forget_idle_queues();

  const CUdevice device_;
  const uint64_t id_;
  unsigned flags_ = 0;
  const std::shared_ptr<ContextServices> services_;
  std::shared_ptr<Stream> legacy_stream_;
  std::map<std::shared_ptr<Queue>, bool> busy_queues_;  // each with whether it is a blocking stream's
  size_t next_sweep_ = 0;
  std::vector<Point> gates_;
  CUresult known_fault_ = CUDA_SUCCESS;
  uint64_t limits_[CU_LIMIT_PERSISTING_L2_CACHE_SIZE + 1] = {1024, 1 << 20, 0, 2, 2048, 64, 0};
  std::set<uint64_t> peers_;
};

// The context that a device's users share. Its handle stays the same when it is reset.
class PrimaryContext {
 public:
  static PrimaryContext& of(CUdevice device);
  // Whether this is the handle of one, active or not.
  static bool has_handle(CUcontext handle);

  CUcontext retain();
  void release();
  void reset();
  bool is_active() const { return Context::find(handle_) != nullptr; }
  unsigned flags() const;
  void set_flags(unsigned flags);

 private:
  CUdevice device_ = 0;
  CUcontext handle_ = reinterpret_cast<CUcontext>(new_key());
  unsigned references_ = 0;
  unsigned flags_ = 0;
};

}  // namespace softwarp::device
