#include "device/services.hpp"

#include <cstdio>

#include "device/memory/registry.hpp"
#include "device/status.hpp"

namespace softwarp::device {

void ContextServices::print(std::string_view text) {
  // A GPU's buffer drops its oldest lines when it is full. This one is written out instead.
  constexpr size_t kBufferBytes = 1 << 20;
  std::unique_lock lock(output_mutex_);
  output_ += text;
  has_output_ = true;
  if (output_.size() < kBufferBytes) return;
  lock.unlock();
  flush_output();
}

void ContextServices::flush_output() const {
  if (!has_output_) return;
  const std::lock_guard lock(output_mutex_);
  std::fwrite(output_.data(), 1, output_.size(), stdout);
  std::fflush(stdout);
  output_.clear();
  has_output_ = false;
}

uint64_t ContextServices::heap_allocate(uint64_t bytes, uint64_t alignment) {
  heap_is_used_ = true;
  if (bytes == 0 || bytes > heap_limit_ || alignment > heap_limit_) return 0;
  uint64_t address = 0;
  if ((heap_bytes_ += bytes) <= heap_limit_) {
    address = memory().try_allocate({.bytes = bytes, .kind = MemoryKind::Heap, .device = device_, .context = context_},
                                    alignment);
  }
  if (!address) heap_bytes_ -= bytes;
  return address;
}

bool ContextServices::heap_free(uint64_t address) {
  const auto block = memory().find(address);
  if (!block || block->kind != MemoryKind::Heap || block->context != context_ || !memory().free(address)) return false;
  heap_bytes_ -= block->bytes;
  return true;
}

void ContextServices::set_heap_limit(uint64_t bytes) {
  require(!heap_is_used_);
  heap_limit_ = bytes;
}

void ContextServices::record_fault(const std::exception& error) {
  CUresult none = CUDA_SUCCESS;
  if (!fault_.compare_exchange_strong(none, result_of(error))) return;
  flush_output();
  if (*error.what()) report(dynamic_cast<const std::bad_alloc*>(&error) ? "out of host memory" : error.what());
}

}  // namespace softwarp::device
