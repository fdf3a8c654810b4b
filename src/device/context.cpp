#include "device/context.hpp"

#include <algorithm>

#include "device/graph/capture.hpp"
#include "device/leniency.hpp"
#include "device/memory/registry.hpp"
#include "device/memory/veil.hpp"
#include "device/ordering.hpp"
#include "device/process.hpp"
#include "device/properties.hpp"
#include "device/work/stream.hpp"

namespace softwarp::device {
namespace {

std::vector<std::shared_ptr<Context>>& open_contexts() {
  static auto& contexts = *new std::vector<std::shared_ptr<Context>>;
  return contexts;
}

uint64_t new_context_id() {
  static uint64_t last = 0;
  return ++last;
}

unsigned check_flags(unsigned flags) {
  const unsigned schedule = flags & CU_CTX_SCHED_MASK;
  require(flags <= CU_CTX_FLAGS_MASK && (schedule & (schedule - 1)) == 0);
  return flags;
}

void wait_unlocked(const std::vector<Point>& points) {
  if (std::all_of(points.begin(), points.end(), ordering::is_known)) return;
  const Unlocked unlocked;
  for (const Point& point : points) point.wait();
}

}  // namespace

Context::Context(CUcontext handle, CUdevice device, unsigned flags)
    : device_(check_device(device)),
      id_(new_context_id()),
      flags_(check_flags(flags)),
      services_(std::make_shared<ContextServices>(handle, device)) {}

std::shared_ptr<Context> Context::open(CUdevice device, unsigned flags, Key key) {
  auto context = std::make_shared<Context>(reinterpret_cast<CUcontext>(key), device, flags);
  context->legacy_stream_ = std::make_shared<Stream>(context, Stream::Kind::Legacy);
  context->publish(nullptr, key);
  open_contexts().push_back(context);
  return context;
}

void Context::close() {
  drain();
  if (!is_published()) return;
  services_->flush_output();
  // Another thread may be about to push more, which must not run.
  services_->record_fault(Refusal(CUDA_ERROR_CONTEXT_IS_DESTROYED, ""));
  known_fault_ = CUDA_ERROR_CONTEXT_IS_DESTROYED;
  Capture::abandon_all(*this);
  withdraw();
  withdraw_all(handle());
  memory().free_all(handle());
  legacy_stream_ = nullptr;
  std::erase(open_contexts(), shared());
}

std::shared_ptr<Context> Context::current_even_if_failed() {
  const auto& stack = this_thread().context_stack;
  require(!stack.empty(), CUDA_ERROR_INVALID_CONTEXT);
  auto context = find(stack.back());
  require(context != nullptr, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return context;
}

std::shared_ptr<Context> Context::current() {
  auto context = current_even_if_failed();
  context->check_health();
  return context;
}

const std::vector<std::shared_ptr<Context>>& Context::all() { return open_contexts(); }

void Context::set_flags(unsigned flags) { flags_ = check_flags(flags); }

uint64_t Context::limit(CUlimit limit) const {
  require(limit >= 0 && limit < CU_LIMIT_MAX);
  require(limit < std::size(limits_), CUDA_ERROR_UNSUPPORTED_LIMIT);
  return limit == CU_LIMIT_MALLOC_HEAP_SIZE ? services_->heap_limit() : limits_[limit];
}

void Context::set_limit(CUlimit which, uint64_t value) {
  constexpr uint64_t kMaxStackBytes = 512 << 10;
  constexpr uint64_t kStackAlignment = 16;
  constexpr uint64_t kMaxFetchBytes = 128;
  limit(which);
  switch (which) {
    case CU_LIMIT_STACK_SIZE:
      require(value <= kMaxStackBytes);
      value = round_up(value, kStackAlignment);
      break;
    case CU_LIMIT_MALLOC_HEAP_SIZE: return services_->set_heap_limit(std::min(value, memory_capacity()));
    case CU_LIMIT_PRINTF_FIFO_SIZE:
      if (services_->uses_printf)
        refuse(CUDA_ERROR_INVALID_VALUE,
               "printf's buffer keeps its size once a kernel that can print has been launched");
      break;
    case CU_LIMIT_PERSISTING_L2_CACHE_SIZE:
      if (!is_within(value, CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE))
        refuse(CUDA_ERROR_INVALID_VALUE, "{} bytes are more than the device's MAX_PERSISTING_L2_CACHE_SIZE", value);
      break;
    case CU_LIMIT_MAX_L2_FETCH_GRANULARITY: require(value <= kMaxFetchBytes); break;
    default: break;
  }
  limits_[which] = value;
}

void Context::enable_peer(const Context& peer) {
  require(peer.device_ != device_, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  require(peers_.insert(peer.id_).second, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  services_->reached_devices |= 1U << peer.device_;
}

void Context::disable_peer(const Context& peer) {
  require(peers_.erase(peer.id_), CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
  const auto is_peer_there = [&](const auto& other) {
    return other->device_ == peer.device_ && peers_.contains(other->id_);
  };
  if (std::none_of(all().begin(), all().end(), is_peer_there)) services_->reached_devices &= ~(1U << peer.device_);
}

void Context::check_health() const {
  const CUresult fault = is_strict() && known_fault_ == CUDA_SUCCESS ? services_->fault() : known_fault_;
  require(fault == CUDA_SUCCESS, fault);
}

void Context::catch_up() {
  draw_veil();
  services_->flush_output();
  known_fault_ = services_->fault();
  check_health();
}

void Context::wait(const std::vector<Point>& points) {
  wait_unlocked(points);
  catch_up();
}

void Context::synchronize() {
  Capture::refuse_synchronizing(*this);
  wait(unfinished_work());
}

void Context::drain() {
  for (std::vector<Point> work; !(work = unfinished_work()).empty();) wait_unlocked(work);
}

void Context::drain_all() { wait_unlocked(all_unfinished_work()); }

std::vector<Point> Context::all_unfinished_work() {
  std::vector<Point> points;
  for (const auto& context : all()) {
    for (Point& point : context->unfinished_work()) points.push_back(std::move(point));
  }
  return points;
}

const std::vector<Point>& Context::gates() {
  std::erase_if(gates_, ordering::is_known);
  return gates_;
}

void Context::note_work(const std::shared_ptr<Queue>& queue, bool is_blocking) {
  if (busy_queues_.try_emplace(queue, is_blocking).second && busy_queues_.size() > next_sweep_) forget_idle_queues();
}

void Context::forget_idle_queues() {
  std::erase_if(busy_queues_,
                [](const auto& entry) { return ordering::is_known({entry.first, entry.first->pushed()}); });
  next_sweep_ = 2 * busy_queues_.size() + 16;
}

std::vector<Point> Context::unfinished_work(bool blocking_only) {
  forget_idle_queues();
  std::vector<Point> points;
  for (const auto& [queue, is_blocking] : busy_queues_) {
    if (is_blocking || !blocking_only) points.push_back({queue, queue->pushed()});
  }
  return points;
}

PrimaryContext& PrimaryContext::of(CUdevice device) {
  static auto& contexts = *new std::vector<PrimaryContext>(device_count());
  PrimaryContext& primary = contexts[check_device(device)];
  primary.device_ = device;
  return primary;
}

bool PrimaryContext::has_handle(CUcontext handle) {
  for (CUdevice device = 0; device < device_count(); ++device) {
    if (of(device).handle_ == handle) return true;
  }
  return false;
}

CUcontext PrimaryContext::retain() {
  if (!is_active()) Context::open(device_, flags_, reinterpret_cast<Key>(handle_));
  ++references_;
  return handle_;
}

void PrimaryContext::release() {
  require(references_ > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--references_ > 0) return;
  if (const auto context = Context::find(handle_)) context->drain();
  // Another thread may have retained it during that wait.
  if (references_ == 0) reset();
}

void PrimaryContext::reset() {
  if (const auto context = Context::find(handle_)) context->close();
  flags_ = 0;
}

unsigned PrimaryContext::flags() const { return is_active() ? Context::get(handle_)->flags() : flags_; }

void PrimaryContext::set_flags(unsigned flags) {
  flags_ = check_flags(flags);
  if (is_active()) Context::get(handle_)->set_flags(flags);
}

}  // namespace softwarp::device
